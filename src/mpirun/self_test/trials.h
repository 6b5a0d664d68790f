// Launches the self-test's program, and plays the user's part while it runs.
#pragma once

#include <functional>

#include "model/environment.h"
#include "mpirun/self_test/checks.h"

namespace instep::self_test {

struct Launcher {
  std::string path;
  Environment environment;
  bool has_stacks = false;
};

// `directory` has the programs. `suspend` has the job suspended for some seconds, soon.
Trial run_trial(const Launcher& launcher, std::string_view stage, const Site& site,
                const std::string& directory, const std::function<void()>& suspend);

}  // namespace instep::self_test
