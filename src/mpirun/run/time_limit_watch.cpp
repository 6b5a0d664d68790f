// When to ask for the job's end, and when to take the stacks.
#include "mpirun/run/time_limit_watch.h"

#include <algorithm>
#include <utility>

namespace instep::run {
namespace {

constexpr long long seconds_ahead = 5;
// Slurm acts up to 30 s late, or after OverTimeLimit.
constexpr long long seconds_between_looks = 10;
// A launch that is shorter than the first asks the controller nothing.
constexpr long long shortest_sleep = 2;
constexpr long long longest_sleep = 3600;

}  // namespace

void TimeLimitWatch::start(long long end_time) {
  end_time_ = end_time;
  sleep(end_time_ - seconds_ahead - actions_.now());
}

// A suspension or an administrator may have moved the end.
void TimeLimitWatch::sleep(long long duration) {
  actions_.after(std::chrono::seconds(std::clamp(duration, shortest_sleep, longest_sleep)), [this] {
    if (is_stopped_) return;
    actions_.ask_end_time([this](std::optional<long long> end_time) {
      if (is_stopped_) return;
      end_time_ = end_time.value_or(end_time_);
      if (end_time_ - actions_.now() <= seconds_ahead + shortest_sleep) return look();
      last_.reset();
      start(end_time_);
    });
  });
}

void TimeLimitWatch::look() {
  actions_.take_stacks([this, time = actions_.now()](const StackReport& ranks) {
    if (is_stopped_) return;
    const bool found_any =
        std::any_of(ranks.groups.begin(), ranks.groups.end(),
                    [](const StackGroup& group) { return !group.hosts.empty(); });
    if (found_any) last_ = {time, ranks};
    sleep(std::max(found_any ? seconds_between_looks : 0, (time - end_time_) / 4));
  });
}

std::optional<TimeLimitWatch::Sighting> TimeLimitWatch::stop() {
  is_stopped_ = true;
  return std::exchange(last_, std::nullopt);
}

}  // namespace instep::run
