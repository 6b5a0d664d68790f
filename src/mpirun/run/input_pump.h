#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "channel/messages.h"
#include "os/event_loop.h"

namespace instep::run {

// Sends standard input to the nodes whose ranks read it, once to each, and no further ahead of the
// slowest than a window. It begins when all the readers have started.
class InputPump {
 public:
  using Send = std::function<void(const std::vector<int>& agents, const channel::Order&)>;

  InputPump(os::EventLoop& loop, const LaunchSpec& spec, Send send);

  void observe(int agent, const channel::report::Started& started);
  void observe(int agent, const channel::report::InputTaken& taken);

  // Tells the ranks that no more will come.
  void stop();

 private:
  void adjust();
  void read_once();

  os::EventLoop& loop_;
  const LaunchSpec& spec_;
  Send send_;
  int unstarted_readers_ = 0;
  std::vector<int> agents_;
  std::map<int, long long> taken_by_agent_;  // -1: its readers have gone
  std::multiset<long long> taken_;
  long long sent_ = 0;
  bool ended_ = false;
  bool in_background_ = false;
};

}  // namespace instep::run
