#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "os/descriptor.h"

namespace instep::os {

// Calls back when descriptors are ready and timers are due, on one thread. It sleeps in between,
// and never changes a descriptor's flags, which the caller's shell may share.
class EventLoop {
 public:
  using Callback = std::function<void()>;
  using Clock = std::chrono::steady_clock;

  EventLoop();

  // The callback runs for as long as the descriptor is ready, or has ended. An empty one stops the
  // watch, which must happen before the descriptor is closed. A callback may change any watch.
  void on_readable(int descriptor, Callback callback);
  void on_writable(int descriptor, Callback callback);

  // Stops both watches.
  void forget(int descriptor) noexcept;

  void after(std::chrono::milliseconds delay, Callback callback);

  // Waits for something to happen, and handles it.
  void run_once();

 private:
  struct Watch {
    std::shared_ptr<Callback> readable;
    std::shared_ptr<Callback> writable;
    bool registered = false;
  };

  void set(int descriptor, std::shared_ptr<Callback> Watch::*slot, Callback callback);
  void call(int descriptor, std::shared_ptr<Callback> Watch::*slot);
  int milliseconds_to_sleep() const;

  Descriptor poller_;
  std::map<int, Watch> watches_;
  std::vector<int> always_ready_;  // files and /dev/null, which epoll refuses
  std::multimap<Clock::time_point, Callback> timers_;
};

}  // namespace instep::os
