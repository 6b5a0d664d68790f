#pragma once

#include <compare>
#include <string>
#include <vector>

namespace instep {

struct JobNode {
  std::string name;
  int cpus = 0;   // those that tasks can use: with one thread per core, cores
  int tasks = 0;  // as Slurm laid the job's tasks out
  int gpus = 0;
  int component = 0;
  std::string cpu_ids;    // Slurm's numbers of the job's hardware threads there; empty: unknown
  int cpus_per_core = 1;  // of `cpus`
  int configured_threads = 0;  // of the whole node; 0: unknown
  std::string host_name;       // empty: the same as `name`
  std::string address;
  bool operator==(const JobNode&) const = default;
};

// A job has one of these, or several if it is heterogeneous.
struct JobComponent {
  int cpus_per_task = 1;
  bool cpus_per_task_named = false;
  bool task_count_named = false;
  bool one_thread_per_core = false;
  // Generic resources beside GPUs, as --gres takes them: those for each node, and for each task.
  std::string other_resources;
  std::string task_resources;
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
  bool is_nested = false;    // the caller is a rank of another launch, which it must not wait for
  long long end_time = 0;    // of its time limit, in seconds since the epoch; 0: unknown
  bool is_suspended = false;
  std::string suspend_time;  // of the last suspension or resumption, as the record has it
  bool operator==(const Allocation&) const = default;
};

// Of Slurm: 22.05.8 is {22, 5, 8}. All zero: unknown.
struct SlurmVersion {
  int major = 0;
  int minor = 0;
  int micro = 0;
  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the comparison's own 0 for a pointer
  auto operator<=>(const SlurmVersion&) const = default;
};

// What this cluster's Slurm can do.
struct SlurmSite {
  std::string srun;                    // its path; empty: there is none on PATH
  std::vector<std::string> plugins;    // the values that --mpi takes
  std::string tracker;                 // "cgroup", "linuxproc", "pgid"; empty: unknown
  bool signals_every_process = false;  // of a step, rather than its tasks alone
  int first_port = 0;                  // of SrunPortRange; 0: any port
  int last_port = 0;
  std::vector<std::string> node_lines;  // of slurm.conf
  std::string trouble;                  // why no step can be made; empty: none is known
  std::string libpmi2;                  // the path of Slurm's PMI-2 client library; empty: none
  std::string default_plugin;           // MpiDefault; empty: none
  bool names_pmix_fence = false;        // mpi.conf has PMIxCollFence
  bool pmix_connects_directly = true;   // PMIxDirectConn
  SlurmVersion version;
  int slurmd_timeout_seconds = 300;  // after which a silent node is dead; 0: never
  bool has_slingshot = false;
  int max_tasks_per_node = 512;
  bool may_reorder_steps = true;        // it may number a step's nodes otherwise than the job's
  bool sets_frequency_by_mask = false;  // of only those CPUs that a step's binding names
  bool has_default_frequency = false;
};

// What one launch holds of a job's node, as the job's ledger records it.
struct NodeClaim {
  std::string node;
  int ranks = 0;
  int needed_cpus = 0;    // fewer than it holds, if it only spreads over idle ones
  std::vector<int> cpus;  // among the job's CPUs there, from 0; empty: all of them
  bool operator==(const NodeClaim&) const = default;
};

using Claims = std::vector<NodeClaim>;

}  // namespace instep
