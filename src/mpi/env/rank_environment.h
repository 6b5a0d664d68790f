#pragma once

#include "model/launch_spec.h"

namespace instep::env {

// A rank's place in its world.
struct RankPosition {
  int rank = 0;
  int size = 1;
  int local_rank = 0;
  int local_size = 1;
  int node_rank = 0;  // among the ranks of all the launch's worlds on its node
  int node = 0;
  int nodes = 1;
};

// What `program` takes of the launch's environment, with its own variables.
Environment program_environment(const Environment& launch, const Program& program);

// Whose variables the ranks get: the library's, or with none the dialect's. Tools tell the
// libraries apart by them, so the ranks get another's too only if their library is not known for
// certain.
Family family_of_variables(const LaunchSpec& spec);

// Adds those by which that library's launcher describes a rank of a world of `programs`.
void add_rank_variables(const LaunchSpec& spec, const std::vector<Program>& programs,
                        const RankPosition& position, Environment& environment);

// Gives a rank what Slurm would if it were a task. `neighbours` are the ranks of its node.
void describe_as_task(const RankPosition& position, const std::vector<int>& neighbours,
                      Environment& environment);
// Adds what torch.distributed reads. An address or a port that the script has chosen stays.
void describe_to_torch(const RankPosition& position, const std::string& host, int port,
                       Environment& environment);

// A spawned rank is none of the launch's tasks, and must not pass for the first.
void describe_as_no_task(Environment& environment);

// Narrows the visible GPUs to the rank's own. A count of 0 shares them out evenly.
void split_gpus(int gpus_per_rank, const RankPosition& position, Environment& environment);

// The variables that limit which GPUs a process sees.
constexpr std::string_view gpu_lists[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                          "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL"};

// Those of them that the caller has set itself. Slurm's own value describes the caller's node, and
// on another node the job may have other GPUs.
std::vector<std::string_view> gpu_lists_chosen_by_script(const Environment& caller);

// What Open MPI's launcher tells its ranks through variables.
// Those that describe a rank and its world.
void describe_to_open_mpi(const LaunchSpec& spec, const std::vector<Program>& programs,
                          const RankPosition& position, Environment& environment);

// Those that the library needs to take a PMIx server that is not its launcher's. `launch` is the
// same on all nodes, and tells this launch from others.
Environment open_mpi_wire_up(const LaunchSpec& spec, const std::string& launch);

// Those that name the launcher to version 4, which then sends it its help messages.
Environment open_mpi_contacts(const LaunchSpec& spec, const std::string& launch, bool takes_help);

}  // namespace instep::env
