#pragma once

#include <string>
#include <vector>

namespace instep {

struct JobNode {
  std::string name;
  int cpus = 0;   // those that tasks can use: with one thread per core, cores
  int tasks = 0;  // as Slurm laid the job's tasks out
  int gpus = 0;   // 0 too where steps inherit the job's GPUs without our help
  int component = 0;
  bool operator==(const JobNode&) const = default;
};

// A job has one of these, or several if it is heterogeneous.
struct JobComponent {
  int cpus_per_task = 1;
  bool cpus_per_task_named = false;
  bool task_count_named = false;
  long long megabytes_per_cpu = 0;  // the job's memory shared over its CPUs; 0: not limited
  bool operator==(const JobComponent&) const = default;
};

// The job that instep was called in.
struct Allocation {
  std::string job_id;
  std::vector<JobNode> nodes;  // in Slurm's order, component after component
  std::vector<JobComponent> components;
  bool inside_step = false;  // the caller runs in a numbered step, which holds CPUs
  bool from_record = false;  // the controller described the job; otherwise only variables did
  bool on_node = false;      // the caller was started by Slurm, on one of the nodes
  bool operator==(const Allocation&) const = default;
};

// What this cluster's Slurm can do.
struct SlurmSite {
  std::string srun;                    // its path; empty: there is none on PATH
  std::vector<std::string> plugins;    // the values that --mpi takes
  std::string tracker;                 // "cgroup", "linuxproc", "pgid"; empty: unknown
  bool signals_every_process = false;  // of a step, rather than its tasks alone
  bool binds_tasks = false;            // it confines tasks to the CPUs that they were given
  std::string libpmi2;                 // the path of Slurm's PMI-2 client library; empty: none
};

}  // namespace instep
