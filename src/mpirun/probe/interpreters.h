#pragma once

#include <optional>

#include "mpirun/probe/program_probe.h"

namespace instep::probe {

// None unless `command` runs Python, R or Julia.
std::optional<ProgramFacts> probe_interpreter(const RankCommand& command);

// Whether it does. Some of them are shell scripts, which still take the interpreter's arguments.
bool is_interpreter(const RankCommand& command);

}  // namespace instep::probe
