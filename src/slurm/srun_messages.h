#pragma once

#include <string_view>

namespace instep::slurm {

enum class SrunMessage {
  other,
  routine,       // it says what instep reports better, or what is no news
  step_refused,  // the step was not made, so another attempt can do no harm
};

// Sorts a line of srun's standard error.
SrunMessage classify(std::string_view line);

}  // namespace instep::slurm
