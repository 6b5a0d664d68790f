// An srun that asks for its step while the job is suspended sleeps for minutes before it asks
// again. So while no agent has called, this asks the controller whether that has happened.
#pragma once

#include <algorithm>
#include <ctime>

#include "model/text.h"
#include "mpirun/probe/slurm_probe.h"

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
  void ask_after(std::chrono::milliseconds delay) {
    loop_.after(delay, [this, delay] {
      if (is_stopped_) return;
      query_.ask(probe::JobQuery::Detail::none,
                 [this, delay](const auto& answer) { judge(answer.records, delay); });
    });
  }

  void judge(const std::vector<slurm::JobRecord>& records, std::chrono::milliseconds delay) {
    if (is_stopped_) return;
    const slurm::JobRecord record = records.empty() ? slurm::JobRecord{} : records.front();
    // The time is that of the resume, if there has been one.
    was_suspended_ |=
        to_integer(record.suspend_time) >= (record.state == "RUNNING" ? start_time_ : 1);
    if (record.state == "SUSPENDED") {
      was_suspended_ = true;
      handlers_.suspended();
    } else if (was_suspended_ && !records.empty()) {
      return handlers_.over();
    }
    ask_after(std::min<std::chrono::milliseconds>(delay * 5 / 4, std::chrono::seconds(15)));
  }

  os::EventLoop& loop_;
  probe::JobQuery query_;
  Handlers handlers_;
  long long start_time_ = std::time(nullptr);
  bool was_suspended_ = false;
  bool is_stopped_ = false;
};

}  // namespace instep::run
