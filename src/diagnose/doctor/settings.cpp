#include <filesystem>

#include "diagnose/doctor/doctor.h"

namespace instep::doctor {

Findings judge_settings(const Settings& settings, const SlurmSite& slurm,
                        const Environment& environment) {
  Findings findings;
  const auto fault = [&](std::string what, std::string fix) {
    findings.push_back({Grade::fault, "settings", std::move(what), std::move(fix)});
  };
  for (const std::string& warning : settings.warnings) fault(warning, "");
  if (slurm.srun.empty()) return findings;

  std::vector<Setting<std::string>> plugins{settings.plugin};
  for (const auto& [family, plugin] : settings.plugin_for) plugins.push_back(plugin);
  for (const auto& [name, origin] : plugins) {
    if (name.empty() || name == "none" || contains(slurm.plugins, name)) continue;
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
      (!query.succeeded() || !contains(query.text(), "slurm"))) {
    fault(fmt::format("{}: srun does not take {}", settings.srun_arguments.front().origin,
                      quote({argv.begin() + 2, argv.end() - 1})),
          query.text().substr(0, query.text().find('\n')));
  }
  return findings;
}

Findings examine_access(const std::string& path, bool is_draft) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  for (fs::path part :
       {fs::weakly_canonical(fs::absolute(path, ignored), ignored), fs::absolute(path, ignored)}) {
    for (bool is_file = true; part.has_relative_path();
         part = part.parent_path(), is_file = false) {
      const fs::file_status status = fs::status(part, ignored);
      const int mode = fs::exists(status) ? static_cast<int>(status.permissions()) : 0;
      const int right = is_file ? 4 : 1;
      if ((mode & right) != 0) continue;
      // The group may well be all who use instep.
      const bool for_group = (mode & right << 3) != 0;
      return {{for_group || (is_draft && !is_file) ? Grade::warning : Grade::fault, "settings",
               fmt::format("{} cannot {} {}, and so get observe mode",
                           for_group ? "users outside its group" : "ordinary users",
                           is_file ? "read" : "enter", quote(part.string())),
               fmt::format("see that it exists, and run: chmod go+{} {}", is_file ? 'r' : 'x',
                           quote(part.string()))}};
    }
  }
  return {};
}

}  // namespace instep::doctor
