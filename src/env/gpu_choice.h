#pragma once

#include <string_view>
#include <vector>

#include "model/environment.h"

namespace instep::env {

// The variables that limit which GPUs a process sees.
constexpr std::string_view gpu_lists[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                          "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL"};

// Those of them that the caller has set itself. Slurm's own value describes the caller's node, and
// on another node the job may have other GPUs.
std::vector<std::string_view> gpu_lists_chosen_by_script(const Environment& caller);

// Whether a list names a GPU or a MIG slice by its UUID, which only one node has.
bool names_devices_of_one_node(std::string_view list);

}  // namespace instep::env
