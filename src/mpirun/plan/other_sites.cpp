#include "mpirun/plan/other_sites.h"

#include <algorithm>

namespace instep::plan {

std::optional<Decision> plugin_of_site(const Facts& facts) {
  const MpiLibrary& library = facts.library;
  if (!library.is_crays && library.family != Family::none) return std::nullopt;
  // In a step the variable only says what that step's srun was given.
  const bool in_step = facts.job && facts.job->inside_step;
  const Decision choices[] = {
      {"plugin",
       std::string(in_step ? "" : lookup(facts.environment, "SLURM_MPI_TYPE").value_or("")),
       "SLURM_MPI_TYPE names it"},
      {"plugin",
       facts.slurm.default_plugin == "cray_shasta" || !library.is_crays ? facts.slurm.default_plugin
                                                                        : "",
       "it is the site's MpiDefault"},
      {"plugin", library.is_crays ? "cray_shasta" : "", "Cray's MPICH speaks it"}};
  const auto& plugins = facts.slurm.plugins;
  for (const Decision& choice : choices) {
    if (choice.choice != "none" && std::count(plugins.begin(), plugins.end(), choice.choice) > 0)
      return choice;
  }
  return std::nullopt;
}

std::optional<std::string> container_request(const Facts& facts) {
  if (!facts.job) return std::nullopt;
  for (const auto& argument : facts.settings.srun_arguments) {
    const std::string name = argument.value.substr(0, argument.value.find('='));
    if (name == "--container-image" || name == "--container-name" || name == "--container")
      return name;
  }
  for (const char* name :
       {"PYXIS_CONTAINER_IMAGE", "PYXIS_CONTAINER_NAME",
        "SLURM_SPANK__SLURM_SPANK_OPTION_pyxis_container_image",
        "SLURM_SPANK__SLURM_SPANK_OPTION_pyxis_container_name", "SRUN_CONTAINER"}) {
    if (!lookup(facts.environment, name).value_or("").empty()) return name;
  }
  return std::nullopt;
}

}  // namespace instep::plan
