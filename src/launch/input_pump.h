#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "launch/messages.h"
#include "model/console.h"
#include "os/event_loop.h"

namespace instep::launch {

// Feeds standard input to the ranks that read it, no further ahead of the slowest than a window.
class InputPump {
 public:
  InputPump(os::EventLoop& loop, const std::vector<RankRange>& readers, int ranks,
            std::function<void(const Order&)> send);

  void start() { adjust(); }
  void observe(const Event& event);

  // Tells the ranks that no more will come.
  void stop();

 private:
  void adjust();
  void read_once();

  os::EventLoop& loop_;
  std::function<void(const Order&)> send_;
  std::map<int, long long> taken_by_rank_;
  std::multiset<long long> taken_;
  long long sent_ = 0;

  bool ended_ = false;
  bool in_background_ = false;
};

}  // namespace instep::launch
