#pragma once

#include <functional>
#include <list>
#include <optional>

#include "mpirun/run/subprocess.h"

namespace instep::run {

// An srun that asks for its step while the job is suspended sleeps for minutes before it asks
// again. So while no agent has called, this asks the controller whether that has happened.
class SuspensionWatch {
 public:
  struct Handlers {
    std::function<void()> suspended;
    std::function<void()> resumed;  // since srun began
  };

  SuspensionWatch(os::EventLoop& loop, os::Children& children, const std::string& job,
                  Environment environment, Handlers handlers);

  void stop() { is_stopped_ = true; }

 private:
  void ask_after(std::chrono::milliseconds delay);
  void judge(std::chrono::milliseconds delay);

  os::EventLoop& loop_;
  os::Children& children_;
  Command question_;
  Environment environment_;
  Handlers handlers_;
  long long start_seconds_;
  std::optional<Subprocess> scontrol_;
  std::string answer_;
  bool was_suspended_ = false;
  bool is_stopped_ = false;
};

}  // namespace instep::run
