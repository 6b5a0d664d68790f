#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace instep::slurm {

// What `scontrol show job` says of a job, or of one component of a heterogeneous job.
struct JobRecord {
  struct Share {
    int cpus = 0;  // hardware threads
    int gpus = 0;
  };

  std::string id;
  std::string state;
  std::string node_list;
  int tasks = 0;           // 0: not stated
  int tasks_per_node = 0;  // 0: not asked for
  int cpus_per_task = 1;
  long long megabytes_per_cpu = 0;
  long long megabytes_per_node = 0;
  bool gpus_by_node = true;  // false: asked for by job, task or socket, which steps inherit badly
  int component = 0;
  std::map<std::string, Share> shares;  // by node; only with `scontrol --details`
};

// The components of job `id`, in order. Empty if the text does not describe that job.
std::vector<JobRecord> parse_job_records(std::string_view text, std::string_view id);

}  // namespace instep::slurm
