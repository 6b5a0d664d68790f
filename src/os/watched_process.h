#pragma once

#include <functional>

#include "os/children.h"
#include "os/event_loop.h"
#include "os/process.h"

namespace instep::os {

// One process, whose end is reported through the loop.
class WatchedProcess {
 public:
  enum class Kinship {
    child,
    // Not our descendant, so that what is sent to all of those does not reach it.
    orphan,
  };

  WatchedProcess(EventLoop& loop, Children& children, const ProcessSpec& spec, Kinship kinship,
                 std::function<void(const Ending&)> ended);
  WatchedProcess(const WatchedProcess&) = delete;
  WatchedProcess& operator=(const WatchedProcess&) = delete;
  ~WatchedProcess();

  void send(int signal) const;

 private:
  void start_orphan(const ProcessSpec& spec);
  void report(const Ending& ending);

  EventLoop& loop_;
  Children& children_;
  std::function<void(const Ending&)> ended_;

  Descriptor reports_;
  int pid_ = 0;
};

}  // namespace instep::os
