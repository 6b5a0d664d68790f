#pragma once

#include "model/request.h"

namespace instep::probe {

// A command as a rank would run it.
struct RankCommand {
  std::vector<std::string> argv;
  std::string directory;           // empty: ours
  Environment environment;         // only what bears on finding programs and libraries
  std::string file;                // where argv[0] was found; empty: nowhere
  bool has_own_variables = false;  // from a wrapper
  std::string missing;             // the first wrapper, interpreter or program that was not found
};

// The program that a segment comes down to, behind any wrappers and #! lines.
RankCommand innermost_command(const Segment& segment, const Environment& environment);

struct ProgramFacts {
  std::optional<MpiLibrary> library;
  std::optional<MpiLibrary> last_resort;  // for when no MPI is loaded either
  // The library is only within its reach: it is an argument's, or that of an interpreter's package.
  bool tentative = false;
  bool is_seen = false;   // as in MpiLibrary
  bool is_inert = false;  // see Linked
};

// Whether probe_program() is sure to give the same for both.
bool same_search(const Segment& first, const Segment& second);

ProgramFacts probe_program(const Segment& segment, const Environment& environment);

// Python, R or Julia. Some are shell scripts, which still take the interpreter's arguments.
bool is_interpreter(const RankCommand& command);
ProgramFacts probe_interpreter(const RankCommand& command);

}  // namespace instep::probe
