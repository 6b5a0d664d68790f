#pragma once

#include <string_view>

namespace instep::slurm {

// srun's exit status when it knows that a task ran out of memory.
constexpr int srun_out_of_memory = 253;

enum class SrunMessage {
  other,
  out_of_memory,
  task_failed,
  routine,         // it says what instep reports better, or what is no news
  wait_cancelled,  // a signal ended srun's wait for its step
  step_refused,    // the step was not made, so another attempt can do no harm
};

// Sorts a line of srun's standard error.
SrunMessage classify(std::string_view line);

}  // namespace instep::slurm
