#include "slurm/srun_messages.h"

namespace instep::slurm {
namespace {

struct KnownMessage {
  std::string_view part;
  std::string_view other_part;
  SrunMessage kind;
};

constexpr KnownMessage known_messages[] = {
    {"exceeded memory limit", "", SrunMessage::out_of_memory},
    {"srun: error: ", ": task", SrunMessage::task_failed},
    {"Job step aborted", "", SrunMessage::routine},
    {"forcing job termination", "", SrunMessage::routine},
    {"srun: Terminating ", "", SrunMessage::routine},
    {"lacks support for cpu binding", "", SrunMessage::routine},
    // Open MPI's launcher says this when our remote shell is quicker to start than it is.
    {"Warning: setpgid(", "", SrunMessage::routine},
    {"couldn't chdir to ", "", SrunMessage::routine},
    {"*** STEP ", " CANCELLED AT ", SrunMessage::routine},
    {"pmix", "_errhandler", SrunMessage::routine},
    {"pmix", "Error handler invoked", SrunMessage::routine},
};

}  // namespace

SrunMessage classify(std::string_view line) {
  const auto has = [&](std::string_view part) { return line.find(part) != std::string_view::npos; };
  // A time limit or a failed node is news, which only Slurm has.
  if (has(" DUE TO ") && !has("DUE TO TASK FAILURE")) return SrunMessage::other;
  for (const KnownMessage& known : known_messages) {
    if (has(known.part) && has(known.other_part)) return known.kind;
  }
  return SrunMessage::other;
}

}  // namespace instep::slurm
