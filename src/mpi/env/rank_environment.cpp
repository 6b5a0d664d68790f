#include "mpi/env/rank_environment.h"

#include "model/error.h"
#include "model/family_traits.h"
#include "mpi/env/rules.h"

namespace instep::env {
namespace {

// Without these a rank would lose its step, its wire-up, its network or its GPUs.
constexpr std::string_view always_inherited =
    "SLURM_ SLURMD_ SLINGSHOT_ PALS_ PMI_ PMIX_ I_MPI_PMI_LIBRARY I_MPI_HYDRA_ HYDI_ OMPI_ PRTE_ "
    "MPI_LOCAL MPIR_CVAR_CH3_INTERFACE_HOSTNAME CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES "
    "ZE_AFFINITY_MASK";

}  // namespace

Environment program_environment(const Environment& launch, const Program& program) {
  Environment environment = launch;
  const Inheritance& inheritance = program.inheritance;
  const bool only_names = inheritance.mode == Inheritance::Mode::only_names;
  if (only_names || !inheritance.names.empty()) {
    std::erase_if(environment, [&](const auto& variable) {
      const auto is_match = [&](auto& pattern) { return matches(pattern, variable.first); };
      return std::ranges::any_of(inheritance.names, is_match) != only_names &&
             !starts_with_any(variable.first, always_inherited);
    });
  }
  for (const Variable& variable : program.variables) {
    const auto value = variable.value ? std::optional<std::string_view>(*variable.value)
                                      : lookup(launch, variable.name);
    if (value) environment[variable.name] = *value;
  }
  return environment;
}

Family family_of_variables(const LaunchSpec& spec) {
  if (spec.family != Family::none) return spec.family;
  return is_open_mpi(spec.dialect) ? Family::openmpi : Family::mpich;
}

void add_rank_variables(const LaunchSpec& spec, const std::vector<Program>& programs,
                        const RankPosition& position, Environment& environment) {
  const Family family = family_of_variables(spec);
  const auto set = [&](const char* name, int value) { environment[name] = std::to_string(value); };
  if (is_open_mpi(family) || spec.protocol == Protocol::both) {
    set("OMPI_COMM_WORLD_RANK", position.rank);
    set("OMPI_COMM_WORLD_SIZE", position.size);
    set("OMPI_COMM_WORLD_LOCAL_RANK", position.local_rank);
    set("OMPI_COMM_WORLD_LOCAL_SIZE", position.local_size);
    set("OMPI_COMM_WORLD_NODE_RANK", position.node_rank);
  }
  if (traits_of(family).lineage == Lineage::hydra || spec.protocol == Protocol::both) {
    set("PMI_RANK", position.rank);
    set("PMI_SIZE", position.size);
    set("MPI_LOCALRANKID", position.local_rank);
    set("MPI_LOCALNRANKS", position.local_size);
  }
  if (family == Family::mvapich) {
    set("MV2_COMM_WORLD_RANK", position.rank);
    set("MV2_COMM_WORLD_SIZE", position.size);
    set("MV2_COMM_WORLD_LOCAL_RANK", position.local_rank);
    set("MV2_COMM_WORLD_LOCAL_SIZE", position.local_size);
    set("MV2_NODE_ID", position.node);
    set("MV2_NUM_NODES_IN_JOB", position.nodes);
  }
  if (is_open_mpi(family)) describe_to_open_mpi(spec, programs, position, environment);
}

void describe_as_task(const RankPosition& position, const std::vector<int>& neighbours,
                      Environment& environment) {
  environment["SLURM_PROCID"] = std::to_string(position.rank);
  environment["SLURM_LOCALID"] = std::to_string(position.local_rank);
  environment["SLURM_NODEID"] = std::to_string(position.node);
  environment["SLURM_GTIDS"] = join(neighbours, ",");
}

void describe_to_torch(const RankPosition& position, const std::string& host, int port,
                       Environment& environment) {
  environment["RANK"] = std::to_string(position.rank);
  environment["WORLD_SIZE"] = std::to_string(position.size);
  environment["LOCAL_RANK"] = std::to_string(position.local_rank);
  environment["LOCAL_WORLD_SIZE"] = std::to_string(position.local_size);
  environment.emplace("MASTER_ADDR", host);
  environment.emplace("MASTER_PORT", std::to_string(port));
}

void describe_as_no_task(Environment& environment) {
  for (const char* name : {"SLURM_PROCID", "SLURM_LOCALID", "SLURM_GTIDS"}) environment.erase(name);
}

void split_gpus(int gpus_per_rank, const RankPosition& position, Environment& environment) {
  const auto is_set = [&](std::string_view name) { return environment.contains(name); };
  if (std::ranges::none_of(gpu_lists, is_set)) {
    // Nothing limits the GPUs, so they are numbered from 0, as Hydra takes them to be.
    environment.emplace(gpu_lists[0],
                        count_up_to(std::max(gpus_per_rank, 1) * position.local_size));
  }
  for (const std::string_view list : gpu_lists) {
    const std::string name(list);
    if (!is_set(name)) continue;
    const auto gpus = split(environment[name], ",");
    const int available = static_cast<int>(gpus.size());
    const int each =
        gpus_per_rank > 0 ? gpus_per_rank : std::max(available / position.local_size, 1);
    if (available == 0 || 1LL * gpus_per_rank * position.local_size > available) {
      throw Error(counted(position.local_size, "rank") + " cannot have " + counted(each, "GPU") +
                      " each, since " + name + " lists " + std::to_string(available),
                  "ask Slurm for more GPUs, or give each rank fewer");
    }
    std::string own;
    for (int i = 0; i < each; ++i)
      own.append(i > 0 ? "," : "").append(gpus[(position.local_rank * each + i) % available]);
    environment[name] = own;
  }
}

std::vector<std::string_view> gpu_lists_chosen_by_script(const Environment& caller) {
  // Slurm lists the GPUs by the node's numbers or, where a cgroup hides the others, from 0.
  const int count = to_int(value_of(caller, "SLURM_GPUS_ON_NODE"));
  const std::string renumbered = count_up_to(std::min(count, limits::gpus_per_node));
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

}  // namespace instep::env
