// Finds the launcher that fits the program, and becomes it.
#include "mpirun/bypass.h"

#include <unistd.h>

#include "model/family_traits.h"
#include "model/text.h"
#include "mpi/launchers.h"
#include "mpirun/cli/cli.h"
#include "mpirun/cli/values.h"
#include "mpirun/next_launcher.h"
#include "mpirun/probe/installed_mpi.h"
#include "mpirun/probe/library_probe.h"
#include "os/descriptor.h"
#include "os/files.h"
#include "os/host.h"

namespace instep::mpirun {
namespace {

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
  arguments.insert(arguments.begin(), by_name ? path.substr(path.rfind('/') + 1) : path);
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

// Hydra's kin start each other's programs.
bool cannot_start(const MpiLibrary& launchers, const MpiLibrary& programs) {
  return launchers.family != Family::none && !mpi::same_launcher(launchers, programs) &&
         (is_open_mpi(launchers.family) || is_open_mpi(programs.family));
}

}  // namespace

bool is_bypassed(const Environment& environment) {
  const std::string value =
      cli::lower(cli::trim(lookup(environment, "INSTEP_BYPASS").value_or("")));
  return !value.empty() && value != "0" && value != "no" && value != "false" && value != "off";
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

}  // namespace instep::mpirun
