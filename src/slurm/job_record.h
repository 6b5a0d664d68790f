#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace instep::slurm {

// What `scontrol --details show job` says of a job, or of one component of a heterogeneous job.
struct JobRecord {
  struct Share {
    int cpus = 0;  // hardware threads
    int gpus = 0;
    std::string cpu_ids;
  };

  std::string id;
  std::string state;
  std::string node_list;
  int tasks = 0;           // 0: not stated
  int tasks_per_node = 0;  // 0: not asked for
  int cpus_per_task = 1;
  int threads_per_core = 0;  // 0: not asked for
  std::string suspend_time;  // of the last suspension or resumption
  bool is_resized = false;   // `tasks` is still the count from before
  long long end_time = 0;    // in seconds since the epoch; 0: unknown
  int component = 0;
  std::map<std::string, Share> shares;  // by node
  std::string task_resources;           // as in JobComponent
  std::string other_resources;  // the generic ones that it asked for beside GPUs: "tmp:1,nic:2"
};

// The components of job `id`, in order. Empty if the text does not describe that job.
std::vector<JobRecord> parse_job_records(std::string_view text, std::string_view id);

}  // namespace instep::slurm
