#include "mpirun/doctor/doctor_settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "model/text.h"
#include "os/query.h"

namespace instep::doctor {

Findings judge_settings(const Settings& settings, const SlurmSite& slurm,
                        const Environment& environment) {
  Findings findings;
  const auto fault = [&](std::string what, std::string fix) {
    findings.push_back({Finding::Grade::fault, "settings", std::move(what), std::move(fix)});
  };
  for (const std::string& warning : settings.warnings) fault(warning, "");
  if (slurm.srun.empty()) return findings;

  std::vector<Setting<std::string>> plugins{settings.plugin};
  for (const auto& [family, plugin] : settings.plugin_for) plugins.push_back(plugin);
  for (const auto& [name, origin] : plugins) {
    if (name.empty() || name == "none" || std::ranges::count(slurm.plugins, name) > 0) continue;
    fault(fmt::format("{}: this Slurm has no MPI plugin {}", origin, name),
          fmt::format("name one of {}, or auto", fmt::join(slurm.plugins, ", ")));
  }
  if (settings.srun_arguments.empty()) return findings;

  // --test-only keeps srun from starting a word that is no option, which would hide --version.
  std::vector<std::string> argv{slurm.srun, "--test-only"};
  for (const auto& argument : settings.srun_arguments) argv.push_back(argument.value);
  argv.emplace_back("--version");
  os::Query query(argv, environment);
  if (query.wait(std::chrono::seconds(10)) &&
      (!query.succeeded() || query.text().find("slurm") == std::string::npos)) {
    fault(fmt::format("{}: srun does not take {}", settings.srun_arguments.front().origin,
                      quote({argv.begin() + 2, argv.end() - 1})),
          query.text().substr(0, query.text().find('\n')));
  }
  return findings;
}

}  // namespace instep::doctor
