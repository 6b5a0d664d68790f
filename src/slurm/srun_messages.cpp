#include "slurm/srun_messages.h"

#include <algorithm>

#include "model/text.h"
#include "slurm/hostlist.h"

namespace instep::slurm {
namespace {

struct KnownMessage {
  std::string_view part;
  std::string_view other_part;
  SrunMessage kind;
};

constexpr KnownMessage known_messages[] = {
    {"exceeded memory limit", "", SrunMessage::out_of_memory},
    // "task 0 launch failed: " comes with the reason, which nothing else has.
    {"srun: error: task ", "", SrunMessage::other},
    {"srun: error: ", ": task ", SrunMessage::task_failed},
    {"srun: error: ", ": tasks ", SrunMessage::task_failed},
    {"Job step aborted", "", SrunMessage::routine},
    {"forcing job termination", "", SrunMessage::routine},
    {"srun: Terminating ", "", SrunMessage::routine},
    {"lacks support for cpu binding", "", SrunMessage::routine},
    {"couldn't chdir to ", "", SrunMessage::routine},
    {"*** STEP ", " CANCELLED AT ", SrunMessage::routine},
    {"pmix", "_errhandler", SrunMessage::routine},
    {"pmix", "Error handler invoked", SrunMessage::routine},
};

}  // namespace

SrunMessage classify(std::string_view line) {
  // A time limit or a failed node is news, which only Slurm has.
  if (contains(line, " DUE TO ") && !contains(line, "DUE TO TASK FAILURE"))
    return SrunMessage::other;
  for (const KnownMessage& known : known_messages) {
    if (contains(line, known.part) && contains(line, known.other_part)) return known.kind;
  }
  return SrunMessage::other;
}

bool is_passing_refusal(std::string_view said) {
  constexpr std::string_view reasons[] = {
      // A controller that has just started says these of a node that has not yet called it.
      "Memory required by task is not available",
      "Required node not available",
      // It was stopping, or handing over to its backup, as srun asked.
      "Zero Bytes were transmitted or received",
      "Connection reset by peer",
      "Slurm backup controller in standby mode",
      "Controller is in standby mode",
  };
  const auto has = [&](std::string_view part) { return contains(said, part); };
  return (has("Unable to create step") || has("Unable to confirm allocation")) &&
         std::ranges::any_of(reasons, has);
}

bool is_at_step_limit(std::string_view said) { return contains(said, "Step limit reached"); }

bool was_not_understood(std::string_view argument, std::string_view said) {
  const std::string name(argument.substr(0, argument.find('=')));
  const std::string value(argument.substr(argument.find('=') + 1));
  return contains(said, "unrecognized option '" + name) ||
         contains(said, "Invalid " + name + " ") ||
         contains(said, "Invalid numeric value \"" + value + "\" for " + name) ||
         contains(said, "execve(): " + name + ": ") ||
         (name == "--gres" && contains(said, "Invalid generic resource"));
}

std::optional<std::string_view> dead_nodes_in(std::string_view line) {
  constexpr std::string_view start = "srun: error: Node failure on ";
  if (!line.starts_with(start)) return std::nullopt;
  line.remove_prefix(start.size());
  return line.substr(0, line.find('\n'));
}

// "srun: error: n[2-3]: tasks 1-2: Exited with exit code 125"
// "srun: error: Task launch for StepId=47.0 failed on node n2: Communication connection failure"
std::vector<std::string> failed_nodes_in(std::string_view line) {
  const auto words = split(line, ": ");
  if (!line.starts_with("srun: error: ") || words.size() < 5) return {};
  if (words[3] == "task" || words[3] == "tasks") return expand_hostlist(words[2]);
  if (words.size() > 9 && words[3] == "launch" && words[8] == "node")
    return {std::string(words[9])};
  return {};
}

}  // namespace instep::slurm
