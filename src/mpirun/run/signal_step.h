#pragma once

// scancel --signal and sbatch --signal reach only a job's steps. So ranks that run in place have a
// step beside them, whose one task tells mpirun of each signal.

#include <functional>

#include "model/text.h"
#include "mpirun/plan/plan.h"
#include "os/subprocess.h"

namespace instep::run {

class SignalStep {
 public:
  // Runs the loop until the task listens, srun has failed, or a short while has passed.
  SignalStep(os::EventLoop& loop, os::Children& children, const Plan& plan,
             const std::function<void(int number)>& signalled)
      : srun_(loop, children, plan.signal_step.value(), plan.signal_steps_variables,
              {.signal_when_left = 0, .keeps_input_open = true},
              {[this, signalled](bool is_err, std::string_view line) {
                 const auto number = to_integer(line.substr(0, line.find('\n')));
                 if (is_err || !number) return;
                 is_awaited_ = false;
                 if (number > 0) signalled(static_cast<int>(*number));
               },
               [this](int /*status*/) { is_awaited_ = false; }}) {
    loop.after(std::chrono::seconds(2), [this] { is_awaited_ = false; });
    while (is_awaited_) loop.run_once();
  }

 private:
  bool is_awaited_ = true;
  os::Subprocess srun_;
};

}  // namespace instep::run
