// An srun that asks for its step while the job is suspended sleeps for minutes before it asks
// again. So while no agent has called, this asks the controller whether that has happened.
#pragma once

#include <ctime>
#include <functional>

#include "mpirun/probe/job_query.h"

namespace instep::run {

class SuspensionWatch {
 public:
  struct Handlers {
    std::function<void()> suspended;
    std::function<void()> over;  // the job was resumed since srun began, or has ended
  };

  SuspensionWatch(os::EventLoop& loop, os::Children& children, const Environment& environment,
                  Handlers handlers)
      : loop_(loop), query_(loop, children, environment), handlers_(std::move(handlers)) {
    ask_after(std::chrono::seconds(2));
  }

  void stop() { is_stopped_ = true; }

 private:
  void ask_after(std::chrono::milliseconds delay);
  void judge(const std::vector<slurm::JobRecord>& records, std::chrono::milliseconds delay);

  os::EventLoop& loop_;
  probe::JobQuery query_;
  Handlers handlers_;
  long long start_time_ = std::time(nullptr);
  bool was_suspended_ = false;
  bool is_stopped_ = false;
};

}  // namespace instep::run
