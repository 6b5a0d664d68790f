#include "mpirun/probe/library_probe.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/error.h"
#include "model/family_traits.h"
#include "mpi/families.h"
#include "mpi/launchers.h"
#include "mpirun/probe/installed_mpi.h"
#include "mpirun/probe/program_probe.h"

namespace instep::probe {
namespace {

// Intel's launch lines may repeat one program for each of thousands of ranks.
std::vector<ProgramFacts> probe_programs(const std::vector<Segment>& programs,
                                         const Environment& environment) {
  std::vector<ProgramFacts> facts;
  const Segment* last = nullptr;
  for (const Segment& program : programs) {
    if (last == nullptr || !same_search(*last, program)) {
      facts.push_back(probe_program(program, environment));
    }
    last = &program;
  }
  std::stable_partition(facts.begin(), facts.end(), [](auto& each) { return !each.tentative; });
  return facts;
}

std::optional<MpiLibrary> library_in_programs(const std::vector<ProgramFacts>& facts,
                                              std::optional<Family> forced) {
  std::optional<MpiLibrary> first;
  for (const ProgramFacts& program : facts) {
    const auto& library = program.library;
    if (!library || (forced && library->family != *forced)) continue;
    if (!first) {
      first = library;
      first->is_guess = program.tentative;
    }
    if (forced || program.tentative || mpi::same_launcher(*first, *library)) continue;
    throw Error(fmt::format("the programs use different MPI libraries: {} ({}) and {} ({})",
                            mpi::title_of(*first), first->evidence, mpi::title_of(*library),
                            library->evidence),
                "build them all with one MPI, or launch them separately");
  }
  if (first) first->in_program = true;
  return first;
}

MpiLibrary library_outside_programs(const std::vector<ProgramFacts>& facts,
                                    std::optional<Family> forced, const Environment& environment) {
  if (!forced) {
    auto loaded = find_loaded_library(Family::none, environment);
    if (loaded) return *loaded;
    for (const ProgramFacts& program : facts) {
      if (program.last_resort) return *program.last_resort;
    }
    return {.evidence = "none in the program, and no MPI's mpirun is on PATH"};
  }
  // Which build it is matters only to a program that may use it, and to Open MPI's dialect.
  const bool unused = !facts.empty() && std::all_of(facts.begin(), facts.end(), [](auto& each) {
    return each.transparent && !each.library;
  });
  std::optional<MpiLibrary> loaded;
  if (is_open_mpi(*forced) || (*forced != Family::none && !unused)) {
    loaded = find_loaded_library(*forced, environment);
  }
  MpiLibrary library = loaded.value_or(mpi::typical(*forced));
  library.evidence = loaded ? "asked for, and " + loaded->evidence : "asked for";
  return library;
}

void add_foresight(MpiLibrary& library, const std::vector<ProgramFacts>& facts) {
  mpi::Calls calls;
  for (const ProgramFacts& program : facts) {
    if (library.family != Family::none) calls |= program.calls;
    // An interpreter is known to have an MPI within reach, so it outweighs a script.
    if (program.insight != Insight::full && library.insight != Insight::interpreted)
      library.insight = program.insight;
  }
  library.may_spawn = calls.spawns;
  library.connects = calls.connects;
  library.uses_sessions = calls.uses_sessions;
}

}  // namespace

MpiLibrary find_library(const std::vector<Segment>& programs, std::optional<Family> forced,
                        const Environment& environment) {
  const std::vector<ProgramFacts> facts = probe_programs(programs, environment);
  auto library = library_in_programs(facts, forced);
  if (!library) {
    library = library_outside_programs(facts, forced, environment);
    library->is_guess = true;
  }
  add_foresight(*library, facts);
  return *library;
}

}  // namespace instep::probe
