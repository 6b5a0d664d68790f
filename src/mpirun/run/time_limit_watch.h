#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "model/stacks.h"

namespace instep::run {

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

  struct Sighting {
    long long time = 0;
    StackReport stacks;
  };

  explicit TimeLimitWatch(Actions& actions) : actions_(actions) {}

  void start(long long end_time);

  // Ends the watch. None unless the job is at its limit.
  std::optional<Sighting> stop();

 private:
  void sleep(long long duration);
  void look();

  Actions& actions_;
  long long end_time_ = 0;
  std::optional<Sighting> last_;
  bool is_stopped_ = false;
};

}  // namespace instep::run
