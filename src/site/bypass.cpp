#include "site/bypass.h"

#include <unistd.h>

#include "mpi/launchers.h"
#include "mpirun/cli/cli.h"
#include "mpirun/probe/library_probe.h"
#include "mpirun/probe/linked_libraries.h"
#include "mpirun/probe/store.h"
#include "os/files.h"
#include "os/own_process.h"
#include "os/process.h"
#include "os/process_tree.h"

namespace instep::site {
namespace {

bool is_launcher_itself(const std::string& path) {
  return mpi::library_of_launcher(base_name(probe::real_path(path))).family != Family::none;
}

std::string note_of(int pid) { return fmt::format("wrappers-{}-{}", pid, os::start_time_of(pid)); }

std::string line_of(const std::string& path) { return "\n" + probe::real_path(path) + "\n"; }

// Stops at a launcher: the notes above it belong to an outer launch, which runs us as a rank.
std::string wrappers_so_far() {
  for (int pid = getpid(); pid > 0 && !is_launcher_itself(fmt::format("/proc/{}/exe", pid));
       pid = os::parent_of(pid)) {
    if (auto note = probe::read_from_store(note_of(pid))) return std::move(*note);
  }
  return {};
}

[[noreturn]] void record_and_become(const std::string& path, std::vector<std::string> argv,
                                    SiteRecord& record) {
  record.outcome = "bypassed";
  record.route = "bypass";
  if (!has_come_back()) record.write(std::nullopt);
  become_launcher(path, std::move(argv));
}

// Open MPI takes a full path as --prefix. The others would find their helpers by instep's place.
std::vector<std::string> command_of(const std::string& path, const MpiLibrary& library,
                                    bool is_on_path, std::vector<std::string> arguments) {
  const bool by_name = is_on_path && is_open_mpi(library.family);
  arguments.emplace(arguments.begin(), by_name ? base_name(path) : path);
  return arguments;
}

// As far as the line can be understood. One that cannot is the very reason for a bypass.
MpiLibrary library_in_program(std::string_view called_as, const std::vector<std::string>& arguments,
                              const Environment& environment, SiteRecord& record) {
  try {
    // An app file may be a pipe, which only one reader can have.
    const auto no_file = [](const std::string&) { return std::optional<std::string>(); };
    const auto programs = cli::programs_of(cli::scan(called_as, arguments, environment, no_file));
    if (programs.empty()) return {};
    record.program = programs.front().argv.front();
    const MpiLibrary library = probe::find_library(programs, std::nullopt, environment);
    return library.in_program ? library : MpiLibrary{};
  } catch (const Error&) {
    return {};
  }
}

// The launchers that come from Hydra can start each other's programs.
bool cannot_start(const MpiLibrary& launchers, const MpiLibrary& programs) {
  return launchers.family != Family::none && !mpi::same_launcher(launchers, programs) &&
         (is_open_mpi(launchers.family) || is_open_mpi(programs.family));
}

}  // namespace

std::optional<std::string> next_on_path(const std::string& name, const Environment& environment) {
  std::vector<std::string> found;
  for (std::string& path : os::path_directories(environment)) {
    if (os::is_executable_file(path.append("/").append(name))) found.push_back(std::move(path));
  }
  const std::string tried = wrappers_so_far();
  // What stands before instep and is no MPI's has most likely called it, and so comes last.
  std::string callers;
  const auto instep = std::ranges::find_if(found, probe::is_instep);
  for (auto path = found.begin(); instep != found.end() && path != instep; ++path) {
    if (!probe::library_of_launcher(*path)) callers += line_of(*path);
  }
  for (const std::string& passed : {tried + callers, tried}) {
    for (const std::string& path : found) {
      if (!contains(passed, line_of(path)) && !probe::is_instep(path)) return path;
    }
  }
  return std::nullopt;
}

bool has_come_back() { return !wrappers_so_far().empty(); }

void become_launcher(const std::string& path, std::vector<std::string> argv) {
  if (!is_launcher_itself(path)) {
    for (const std::string& name : os::list_directory(probe::store_directory().value_or(""))) {
      const auto parts = split(name, "-");
      if (parts.size() == 3 && parts[0] == "wrappers" && os::start_time_of(to_int(parts[1])) == 0)
        probe::remove_from_store(name);
    }
    probe::write_to_store(note_of(getpid()), wrappers_so_far() + line_of(path));
  }
  os::hand_over_to(path, std::move(argv));
}

bool is_bypassed(const Environment& environment) {
  const std::string value = value_of(environment, "INSTEP_BYPASS");
  return !trim(value).empty() && to_bool(value) != false;
}

void bypass(std::string_view called_as, const std::vector<std::string>& arguments,
            const Environment& environment, SiteRecord& record) {
  record.reason = "INSTEP_BYPASS asks for it";
  const std::string name(called_as == "instep" ? "mpirun" : called_as);
  const MpiLibrary programs = library_in_program(called_as, arguments, environment, record);
  const auto next = next_on_path(name, environment);
  const MpiLibrary loaded =
      next ? probe::library_of_launcher(*next).value_or(MpiLibrary{}) : MpiLibrary{};
  record.library = programs.in_program ? programs : loaded;
  if (!next || cannot_start(loaded, programs)) {
    if (const auto own = probe::find_vendor_launcher(programs, environment)) {
      record_and_become(*own, command_of(*own, programs, false, arguments), record);
    }
  }
  if (next) record_and_become(*next, command_of(*next, loaded, true, arguments), record);
  throw Error("INSTEP_BYPASS is set, and PATH has no " + quote(name) + " but instep",
              "load the MPI's module, or unset INSTEP_BYPASS", exit_status::not_found);
}

void become_vendor(const Plan& plan, SiteRecord& record) {
  for (const EnvironmentChange& change : plan.environment.changes)
    change.value ? setenv(change.name.c_str(), change.value->c_str(), 1)
                 : unsetenv(change.name.c_str());
  os::raise_locked_memory_limit();
  record.reason = "the vendor route";
  record_and_become(plan.vendor->argv.front(), plan.vendor->argv, record);
}

}  // namespace instep::site
