#include "app/launch_command.h"
#include "doctor/doctor.h"
#include "model/text.h"
#include "os/files.h"
#include "os/host.h"
#include "os/installation.h"
#include "os/report.h"
#include "os/topology.h"
#include "place/binding.h"
#include "probe/facts.h"
#include "probe/library_probe.h"
#include "settings/settings.h"

namespace instep::app {
namespace {

int run(std::string_view called_as, const std::vector<std::string>& arguments) {
  if (arguments.size() == 2 && arguments[0] == probe::count_parts_argument) {
    const auto level = static_cast<Level>(to_integer(arguments[1]).value_or(0));
    os::print(std::to_string(place::count_parts(os::load_topology(), level)) + "\n");
    return 0;
  }
  if (!arguments.empty() && arguments[0] == "--doctor-on-node") {
    return doctor::examine_this_node({arguments.begin() + 1, arguments.end()});
  }
  const Environment environment = os::current_environment();
  const cli::CommandLine line = cli::scan(called_as, arguments, environment, os::read_file);
  if (line.action == cli::Action::doctor) return doctor::examine(line, environment);
  if (line.action == cli::Action::help) {
    os::print(cli::help_text(line.help_topic));
    return 0;
  }
  const Settings settings =
      settings::read_settings(line, environment, os::installation_prefix(), os::read_file);
  if (line.action == cli::Action::version) {
    const MpiLibrary library =
        probe::find_library(cli::programs_of(line), settings.library.value, environment);
    os::print(cli::version_text(called_as, library));
    return 0;
  }
  return launch_command(line, settings, environment);
}

}  // namespace
}  // namespace instep::app

int main(int argc, char** argv) {
  using namespace instep;
  return os::run_main([&] {
    const std::string_view path = argc > 0 ? argv[0] : "instep";
    return app::run(path.substr(path.rfind('/') + 1), {argv + std::min(argc, 1), argv + argc});
  });
}
