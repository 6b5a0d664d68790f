#include "mpirun/probe/program_probe.h"

#include "mpi/wrappers.h"
#include "mpirun/probe/linked_libraries.h"
#include "os/files.h"

namespace instep::probe {
namespace {

// A script can name itself as its interpreter.
constexpr int most_wrappers = 16;

constexpr std::string_view search_variables =
    "PATH LD_LIBRARY_PATH LD_PRELOAD HOME PYTHONPATH PYTHONUSERBASE PYTHONNOUSERSITE MPI4PY_LIBMPI "
    "R_LIBS R_LIBS_USER R_LIBS_SITE";

// As under mpirun, a bare name is also looked for in the rank's directory.
std::string locate_command(const RankCommand& command) {
  const std::string& name = command.argv[0];
  std::vector<std::string> candidates;
  if (!contains(name, '/')) {
    candidates = os::path_directories(command.environment);
    for (std::string& candidate : candidates) candidate.append("/").append(name);
  }
  candidates.push_back(name);
  for (const std::string& candidate : candidates) {
    std::string path = path_from(command.directory, candidate);
    if (os::is_executable_file(path)) return path;
  }
  return {};
}

// The variables that decide which program and libraries a segment's ranks get.
Environment search_environment(const Segment& segment, const Environment& caller) {
  Environment result;
  for (const std::string_view name : split(search_variables, " ")) {
    if (const auto value = lookup(caller, name)) result.emplace(name, *value);
    for (const Variable& variable : segment.variables) {
      if (variable.name == name && variable.value) result[variable.name] = *variable.value;
    }
  }
  const auto prepend = [&](const std::string& name, const std::string& directory) {
    std::string& list = result[name];
    list = list.empty() ? directory : directory + ":" + list;
  };
  if (!segment.prefix.empty()) {
    prepend("PATH", segment.prefix + "/bin");
    prepend("LD_LIBRARY_PATH", segment.prefix + "/lib");
  }
  std::for_each(segment.search_path.rbegin(), segment.search_path.rend(),
                [&](const std::string& directory) { prepend("PATH", directory); });
  return result;
}

ProgramFacts probe_command(const Segment& segment, const Environment& environment) {
  const RankCommand command = innermost_command(segment, environment);
  if (command.file.empty()) return {};
  if (is_interpreter(command)) return probe_interpreter(command);
  auto linked = follow_links(command.file, command.directory, command.environment);
  if (!linked) return {};
  if (auto& library = linked->library) {
    library->evidence = quote(command.argv[0]) +
                        (library->path.empty() ? " has it linked in" : " loads " + library->path);
    library->is_wrapped = command.argv != segment.argv;
  }
  return {.library = std::move(linked->library),
          .is_seen = !command.has_own_variables,
          .is_inert = linked->is_inert};
}

}  // namespace

RankCommand innermost_command(const Segment& segment, const Environment& environment) {
  RankCommand command{segment.argv, segment.directory, search_environment(segment, environment)};
  for (int depth = 0; depth < most_wrappers && !command.argv.empty(); ++depth) {
    command.file = locate_command(command);
    if (command.file.empty() && command.missing.empty()) command.missing = command.argv[0];
    if (auto wrapped = mpi::unwrap(command.argv)) {
      command.argv = std::move(wrapped->argv);
      if (!wrapped->directory.empty()) {
        command.directory = path_from(command.directory, wrapped->directory);
      }
      command.has_own_variables |= !wrapped->variables.empty();
      for (const Variable& variable : wrapped->variables)
        assign(command.environment, variable.name, variable.value);
      continue;
    }
    if (command.file.empty() || is_interpreter(command)) break;
    const std::vector<std::string> interpreter =
        mpi::interpreter_of(os::first_line_of(command.file));
    if (interpreter.empty()) break;
    command.argv[0] = real_path(command.file);
    command.argv.insert(command.argv.begin(), interpreter.begin(), interpreter.end());
  }
  return command;
}

bool same_search(const Segment& first, const Segment& second) {
  return first.argv == second.argv && first.directory == second.directory &&
         search_environment(first, {}) == search_environment(second, {});
}

ProgramFacts probe_program(const Segment& segment, const Environment& environment) {
  ProgramFacts facts = probe_command(segment, environment);
  // A wrapper of the user's own, as in `./set-gpu.sh ./app`, most likely runs one of its arguments.
  constexpr std::size_t most_arguments_tried = 8;
  const std::size_t end = std::min(segment.argv.size(), 1 + most_arguments_tried);
  for (std::size_t first = 1; !facts.library && !facts.is_inert && first < end; ++first) {
    if (segment.argv[first].starts_with('-')) continue;
    Segment rest = segment;
    rest.argv.erase(rest.argv.begin(), rest.argv.begin() + static_cast<long>(first));
    ProgramFacts wrapped = probe_command(rest, environment);
    if (!facts.last_resort) facts.last_resort = std::move(wrapped.last_resort);
    if (!wrapped.library) continue;
    facts = std::move(wrapped);
    facts.tentative = facts.library->is_wrapped = true;
    facts.is_seen = false;
  }
  return facts;
}

}  // namespace instep::probe
