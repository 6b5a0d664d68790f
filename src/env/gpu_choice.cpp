#include "env/gpu_choice.h"

#include <string>

#include "model/text.h"

namespace instep::env {

std::vector<std::string_view> gpu_lists_chosen_by_script(const Environment& caller) {
  // Slurm lists the GPUs by the node's numbers or, where a cgroup hides the others, from 0.
  std::string renumbered;
  const long long count = to_integer(lookup(caller, "SLURM_GPUS_ON_NODE").value_or("")).value_or(0);
  constexpr long long most_gpus = 4096;
  for (long long gpu = 0; gpu < std::min(count, most_gpus); ++gpu) {
    renumbered.append(gpu > 0 ? "," : "").append(std::to_string(gpu));
  }
  std::vector<std::string_view> chosen;
  for (const std::string_view name : gpu_lists) {
    const auto value = lookup(caller, name);
    if (!value) continue;
    const bool is_slurms = (count > 0 && *value == renumbered) || *value == "NoDevFiles" ||
                           value == lookup(caller, "SLURM_JOB_GPUS") ||
                           value == lookup(caller, "SLURM_STEP_GPUS");
    if (!is_slurms) chosen.push_back(name);
  }
  return chosen;
}

bool names_devices_of_one_node(std::string_view list) {
  return list.find("GPU-") != std::string_view::npos || list.find("MIG-") != std::string_view::npos;
}

}  // namespace instep::env
