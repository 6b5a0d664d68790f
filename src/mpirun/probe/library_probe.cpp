#include "mpirun/probe/library_probe.h"

#include "model/error.h"
#include "model/family_traits.h"
#include "mpi/families.h"
#include "mpi/launchers.h"
#include "mpirun/probe/program_probe.h"

namespace instep::probe {
namespace {

// Intel's launch lines may repeat one program for each of thousands of ranks.
std::vector<ProgramFacts> probe_programs(const std::vector<Segment>& programs,
                                         const Environment& environment) {
  std::vector<ProgramFacts> facts;
  for (std::size_t i = 0; i < programs.size(); ++i) {
    if (i > 0 && same_search(programs[i - 1], programs[i])) continue;
    facts.push_back(probe_program(programs[i], environment));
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
    if (!first) first = library;
    if (forced || program.tentative || mpi::same_launcher(*first, *library)) continue;
    throw Error(fmt::format("the programs use different MPI libraries: {} ({}) and {} ({})",
                            mpi::title_of(*first), first->evidence, mpi::title_of(*library),
                            library->evidence),
                "build them all with one MPI, or launch them separately");
  }
  if (first) first->in_program = true;
  return first;
}

bool are_inert(const std::vector<ProgramFacts>& facts) {
  return !facts.empty() && std::ranges::all_of(facts, &ProgramFacts::is_inert);
}

MpiLibrary library_outside_programs(const std::vector<ProgramFacts>& facts,
                                    std::optional<Family> forced, const Environment& environment) {
  if (!forced) {
    auto loaded = find_loaded_library(Family::none, environment);
    for (const ProgramFacts& program : facts) {
      if (program.last_resort && (!loaded || mpi::same_launcher(*loaded, *program.last_resort)))
        return *program.last_resort;
    }
    if (loaded) return *loaded;
    return {.evidence = "none in the program, and no MPI's mpirun is on PATH"};
  }
  // Which build it is matters only to a program that may use it, and to Open MPI's dialect.
  std::optional<MpiLibrary> loaded;
  if (is_open_mpi(*forced) || (*forced != Family::none && !are_inert(facts))) {
    loaded = find_loaded_library(*forced, environment);
  }
  MpiLibrary library = loaded.value_or(mpi::typical(*forced));
  library.evidence = loaded ? "asked for, and " + loaded->evidence : "asked for";
  return library;
}

}  // namespace

MpiLibrary find_library(const std::vector<Segment>& programs, std::optional<Family> forced,
                        const Environment& environment) {
  const std::vector<ProgramFacts> facts = probe_programs(programs, environment);
  auto library = library_in_programs(facts, forced);
  if (!library) {
    library = library_outside_programs(facts, forced, environment);
    library->is_unused = are_inert(facts);
  }
  // Any other program of the launch might start one of another MPI.
  library->is_guess =
      !library->in_program || std::ranges::any_of(facts, [](const ProgramFacts& each) {
        return each.tentative || !(each.library || each.is_inert);
      });
  library->is_wrapped |=
      library->is_guess || std::ranges::any_of(facts, [](const ProgramFacts& each) {
        return each.library && each.library->is_wrapped;
      });
  library->is_seen =
      !library->path.empty() && std::ranges::all_of(facts, [&](const ProgramFacts& each) {
        const auto& own = each.library ? each.library : each.last_resort;
        return each.is_seen && own && own->path == library->path;
      });
  return *library;
}

}  // namespace instep::probe
