// The job that the self-test submits for itself, and the suspension of a job.
#pragma once

#include <string>
#include <vector>

#include "model/environment.h"

namespace instep::self_test {

// Lines of the test in the job, which the process that submitted it acts on.
constexpr std::string_view suspend_line = "    suspending the job\n";
constexpr std::string_view passed_line = "instep does no worse than the library's launcher\n";
constexpr std::string_view worse_line = "instep does worse than the library's launcher\n";

// Runs `command` as a batch job, shows its output as it comes, and returns its status.
int run_as_job(const std::vector<std::string>& command, std::vector<std::string> sbatch_options,
               const std::string& directory, const Environment& environment);

bool may_suspend(const std::string& job, const Environment& environment);
void suspend_briefly(const std::string& job, const Environment& environment);

}  // namespace instep::self_test
