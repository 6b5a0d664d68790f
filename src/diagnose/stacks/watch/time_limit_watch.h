#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "diagnose/stacks/merge/stacks.h"

namespace instep::stacks {

constexpr long long seconds_ahead = 5;
// Slurm acts up to 30 s late, or after OverTimeLimit.
constexpr long long seconds_between_looks = 10;
// A launch that is shorter than the first asks the controller nothing.
constexpr long long shortest_sleep = 2;
constexpr long long longest_sleep = 3600;

// Keeps the ranks' stacks from shortly before Slurm's time limit. Once its SIGTERM comes it is too
// late: the ranks are dead, or busy with a checkpoint. Times are seconds since the epoch.
class TimeLimitWatch {
 public:
  class Actions {
   public:
    virtual ~Actions() = default;
    virtual long long now() = 0;
    virtual void after(std::chrono::seconds delay, std::function<void()> callback) = 0;
    // Replies with none if Slurm does not say.
    virtual void ask_end_time(std::function<void(std::optional<long long>)> reply) = 0;
    // Replies with none if the launch is not silent.
    virtual void take_stacks(std::function<void(const StackReport&)> reply) = 0;
  };

  struct TimedStacks {
    long long time = 0;
    StackReport stacks;
  };

  explicit TimeLimitWatch(Actions& actions) : actions_(actions) {}

  void start(long long end_time) {
    end_time_ = end_time;
    sleep(end_time_ - seconds_ahead - actions_.now());
  }

  // Ends the watch. None unless the job is at its limit.
  std::optional<TimedStacks> stop() {
    is_stopped_ = true;
    return std::exchange(last_, std::nullopt);
  }

 private:
  // A suspension or an administrator may have moved the end.
  void sleep(long long duration) {
    actions_.after(std::chrono::seconds(std::clamp(duration, shortest_sleep, longest_sleep)),
                   [this] {
                     if (is_stopped_) return;
                     actions_.ask_end_time([this](std::optional<long long> end_time) {
                       if (is_stopped_) return;
                       end_time_ = end_time.value_or(end_time_);
                       if (end_time_ - actions_.now() <= seconds_ahead + shortest_sleep)
                         return look();
                       last_.reset();
                       start(end_time_);
                     });
                   });
  }

  void look() {
    actions_.take_stacks([this, time = actions_.now()](const StackReport& ranks) {
      if (is_stopped_) return;
      const bool found_any = std::ranges::any_of(
          ranks.groups, [](const StackGroup& group) { return !group.hosts.empty(); });
      if (found_any) last_ = {time, ranks};
      sleep(std::max(found_any ? seconds_between_looks : 0, (time - end_time_) / 4));
    });
  }

  Actions& actions_;
  long long end_time_ = 0;
  std::optional<TimedStacks> last_;
  bool is_stopped_ = false;
};

}  // namespace instep::stacks
