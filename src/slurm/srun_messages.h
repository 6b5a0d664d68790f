#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace instep::slurm {

// srun's exit status when it knows that a task ran out of memory.
constexpr int srun_out_of_memory = 253;

enum class SrunMessage {
  other,
  out_of_memory,
  task_failed,
  routine,  // it says what instep reports better, or what is no news
};

// Sorts a line of srun's standard error.
SrunMessage classify(std::string_view line);

// Whether srun made no step for a reason that may be gone in a moment, and that it does not wait
// out by itself.
bool is_passing_refusal(std::string_view said);

// Whether srun made no step because the job has had as many as MaxStepCount allows.
bool is_at_step_limit(std::string_view said);

// Whether srun could make no sense of this argument, as opposed to refusing what it asks for.
bool was_not_understood(std::string_view argument, std::string_view said);

// The nodes on which, as the line says, a task has failed or could not be started.
std::vector<std::string> failed_nodes_in(std::string_view line);

// The host list of the nodes that the controller has given up, if the line says so.
std::optional<std::string_view> dead_nodes_in(std::string_view line);

}  // namespace instep::slurm
