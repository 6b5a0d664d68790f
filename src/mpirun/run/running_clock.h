#pragma once

#include <algorithm>
#include <chrono>
#include <functional>

namespace instep::run {

// Timers that count only the time in which the launch runs.
class RunningClock {
 public:
  using Callback = std::function<void()>;
  using Timer = std::function<void(std::chrono::milliseconds, Callback)>;

  explicit RunningClock(Timer timer) : timer_(std::move(timer)) {}

  // The ranks are suspended, though the launcher may not be, as on a login node.
  void set_suspended(bool suspended) { suspended_ = suspended; }

  bool is_suspended() const { return suspended_; }

  // A frozen process gets no signal, so time is counted in ticks, and a long one counts as a short.
  void after(std::chrono::milliseconds delay, Callback callback) {
    const auto tick =
        std::min(delay, std::chrono::milliseconds(delay.count() > 60'000 ? 1000 : 250));
    timer_(tick, [this, delay, tick, callback = std::move(callback)]() mutable {
      const auto left = suspended_ ? delay : delay - tick;
      left.count() > 0 ? after(left, std::move(callback)) : callback();
    });
  }

 private:
  Timer timer_;
  bool suspended_ = false;
};

}  // namespace instep::run
