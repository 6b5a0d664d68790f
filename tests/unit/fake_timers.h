#pragma once

#include <chrono>
#include <functional>
#include <map>

namespace instep {

// Time that passes only when a test says so.
class FakeTimers {
 public:
  void after(std::chrono::milliseconds delay, std::function<void()> callback) {
    timers_.emplace(now_ + delay, std::move(callback));
  }

  void pass(std::chrono::milliseconds time) {
    const auto end = now_ + time;
    while (!timers_.empty() && timers_.begin()->first <= end) {
      now_ = timers_.begin()->first;
      timers_.extract(timers_.begin()).mapped()();
    }
    now_ = end;
  }

 private:
  std::chrono::milliseconds now_{};
  std::multimap<std::chrono::milliseconds, std::function<void()>> timers_;
};

}  // namespace instep
