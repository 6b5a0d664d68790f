// Where mpirun and instep begin: it chooses between observing, bypassing and each command.
#include <filesystem>

#include "diagnose/doctor/doctor.h"
#include "diagnose/self_test/self_test.h"
#include "diagnose/stacks/watch/inspect_command.h"
#include "mpirun/cli/option.h"
#include "mpirun/commands.h"
#include "mpirun/probe/facts.h"
#include "mpirun/probe/library_probe.h"
#include "mpirun/settings/settings.h"
#include "os/files.h"
#include "os/installation.h"
#include "os/own_process.h"
#include "site/bypass.h"

namespace instep::mpirun {
namespace {

// A link to a file system that is not mounted is no sign that the site has no settings.
std::optional<std::string> read_site_file(const std::string& path) {
  auto text = os::read_file(path);
  std::error_code absent;
  if (!text && std::filesystem::is_symlink(path, absent))
    throw Error("cannot read " + quote(path) + ": it is a link to nothing");
  return text;
}

int dispatch(std::string_view called_as, const std::vector<std::string>& arguments,
             const Settings& site, Environment& environment, site::SiteRecord& record,
             site::Reporter& reporter) {
  // Under its own name it may be asked for the doctor, say, which no other launcher has.
  const cli::Option* first = arguments.empty() ? nullptr : cli::find_option(arguments[0]);
  const bool is_for_instep =
      called_as == "instep" && first != nullptr && first->topic == cli::Topic::instep;
  if (site::is_bypassed(environment) && !is_for_instep)
    site::bypass(called_as, arguments, environment, record);
  if (first != nullptr && first->is("--summarize-record --make-prefix")) {
    record.discard();
    const std::vector<std::string> paths(arguments.begin() + 1, arguments.end());
    return first->is("--make-prefix") ? make_prefix(paths) : site::summarize_record(paths);
  }

  record.reason = "the command line";
  const cli::CommandLine line = cli::scan(called_as, arguments, environment, reporter.reader());
  reporter.note(line);
  if (line.verbose) {
    os::start_tracing();
    environment[os::trace_variable] = "1";
  }
  os::trace("phase: planning, as instep " INSTEP_VERSION);
  if (line.action != cli::Action::launch) record.discard();
  if (line.action == cli::Action::stacks || line.action == cli::Action::list_ranks)
    return stacks::inspect_command(line, environment);
  if (line.action == cli::Action::doctor) return doctor::examine(line, site.site_file, environment);
  if (line.action == cli::Action::help) {
    os::print(cli::help_text(line.help_topic));
    return 0;
  }
  if (!line.replay_file.empty()) return site::replay_command(line);
  if (!line.segments.empty()) record.program = line.segments.front().argv.front();
  record.reason = "the settings";
  const Settings settings =
      settings::read_settings(line, environment, os::installation_prefix(), reporter.reader());
  if (line.action == cli::Action::version) {
    const MpiLibrary library =
        probe::find_library(cli::programs_of(line), settings.library.value, environment);
    os::print(cli::version_text(called_as, library));
    return 0;
  }
  for (const std::string& warning : settings.warnings) os::print_warning(warning);
  record.reason = "the plan";
  return launch_command(line, settings, environment, record, reporter);
}

int run(std::string_view called_as, const std::vector<std::string>& arguments, const Settings& site,
        Environment& environment) {
  if (arguments.size() == 1 && arguments[0] == probe::on_node_argument) {
    return probe::answer_survey({{"addresses", probe::addresses_here},
                                 {"doctor", doctor::examine_this_node},
                                 {"reach", doctor::try_reach_here},
                                 {"stacks", stacks::ask_agents_here},
                                 {"topology", probe::count_parts_here}});
  }
  if (!arguments.empty() && arguments[0] == "--self-test")
    return self_test::run_self_test({arguments.begin() + 1, arguments.end()}, environment);
  site::SiteRecord record(site, environment);
  const int status = os::run_main([&] {
    site::Reporter reporter(called_as, arguments, environment, os::read_file);
    try {
      return dispatch(called_as, arguments, site, environment, record, reporter);
    } catch (const Error& refusal) {
      reporter.write(&refusal);
      throw;
    }
  });
  os::trace("ends with status " + std::to_string(status));
  record.write(status);
  return status;
}

}  // namespace
}  // namespace instep::mpirun

int main(int argc, char** argv) {
  using namespace instep;
  const std::string called_as(base_name(argc > 0 ? argv[0] : "instep"));
  const std::vector<std::string> arguments(argv + std::min(argc, 1), argv + argc);
  Environment environment = os::current_environment();
  const Settings site =
      settings::read_site_settings(environment, os::installation_prefix(), mpirun::read_site_file);
  try {
    if (called_as != "instep" && !site::is_bypassed(environment) &&
        site::is_observed(site, environment))
      site::observe(called_as, arguments, site, environment);
  } catch (const Error& error) {
    return os::print_error(error);
  }
  return os::run_main([&] { return mpirun::run(called_as, arguments, site, environment); });
}
