#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/command.h"
#include "model/layout.h"

namespace instep::slurm {

// A step's share of one component of the job.
struct StepPart {
  std::optional<int> component;  // given in a heterogeneous job
  std::vector<std::string> nodes;
  Layout layout;            // its indexes are into `nodes`, and every node has a task
  int cpus_per_task = 0;    // 0: the step has all the job's CPUs on its nodes
  bool overcommit = false;  // more tasks than CPUs
  long long megabytes_per_cpu = 0;
  std::vector<int> gpus;  // on each node; all 0: inherit the job's
};

struct Step {
  enum class Claim {
    these_nodes,  // free CPUs on the nodes named, or fail at once
    any_nodes,    // free CPUs on any of the job's nodes, or fail at once
    overlap,      // the nodes named, whoever else uses them
  };

  std::string name;
  std::string plugin;
  std::vector<StepPart> parts;
  Claim claim = Claim::overlap;
  bool slurm_binds = true;  // false: each task may use all the step's CPUs
  std::vector<std::string> extra_arguments;
};

// The srun command that starts `helper` with `orders` as each task of the step.
Command srun_command(const std::string& srun, const Step& step, const std::string& helper,
                     const std::vector<std::string>& orders);

}  // namespace instep::slurm
