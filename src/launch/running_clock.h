#pragma once

#include <chrono>

#include "os/event_loop.h"

namespace instep::launch {

// Timers that count only the time in which the launch runs.
class RunningClock {
 public:
  explicit RunningClock(os::EventLoop& loop) : loop_(loop) {}

  // The ranks are suspended, though the launcher may not be, as on a login node.
  void set_suspended(bool suspended) { suspended_ = suspended; }

  // A frozen process gets no signal, so time is counted in ticks, and a long one counts as a short.
  void after(std::chrono::milliseconds delay, os::EventLoop::Callback callback) {
    const auto tick =
        std::min(delay, std::chrono::milliseconds(delay.count() > 60'000 ? 1000 : 250));
    loop_.after(tick, [this, delay, tick, callback = std::move(callback)]() mutable {
      const auto left = suspended_ ? delay : delay - tick;
      left.count() > 0 ? after(left, std::move(callback)) : callback();
    });
  }

 private:
  os::EventLoop& loop_;
  bool suspended_ = false;
};

}  // namespace instep::launch
