#pragma once

#include "model/binding.h"
#include "model/library.h"
#include "model/world.h"

namespace instep {

// How a launch's agents are started, from which all else about its processes follows.
enum class AgentStart {
  as_task,   // the agent is the one task of a step on its node
  as_child,  // mpirun starts the agent of its own host
  by_ssh,
  by_task,  // each rank is a Slurm task, and a node's first helper starts its agent
  never,    // nothing of instep stays, and Slurm carries the streams
};

// If they are, Slurm's plugin wires them up. Otherwise the agents are their parents, and do that.
constexpr bool ranks_are_tasks(AgentStart start) {
  return start == AgentStart::by_task || start == AgentStart::never;
}

constexpr bool has_step(AgentStart start) {
  return start == AgentStart::as_task || ranks_are_tasks(start);
}

// Tells a helper or an agent where its launcher is, and holds the launch's secret.
constexpr const char* channel_variable = "INSTEP_CHANNEL";
// Marks the processes of a launch's ranks.
constexpr const char* launch_id_variable = "INSTEP_LAUNCH_ID";

// What numactl, ionice, chrt and setarch set, in the kernel's numbers. 0 is each one's default.
struct ProcessPolicies {
  int memory_mode = 0;
  std::vector<unsigned long long> memory_nodes;
  int io_priority = 0;
  int scheduler = 0;
  int personality = 0;
};

// What a child would inherit from the caller, and a process on another node does not.
struct CallerState {
  struct Limit {
    int resource = 0;
    unsigned long long soft = 0;
  };
  std::vector<Limit> limits;
  int niceness = 0;
  int umask = -1;
  // These two hold on the caller's node alone.
  ProcessPolicies policies;
  std::vector<int> cpus;  // to which taskset or the like has confined it; empty: nothing has
};

// What every node's agent is told about the launch.
struct LaunchSpec {
  AgentStart agent_start = AgentStart::by_task;  // by_ssh: on all hosts but mpirun's own
  Family family = Family::none;
  int library_version = 0;   // the major one
  std::string library_path;  // empty: unknown
  Dialect dialect = Dialect::openmpi4;
  Protocol protocol = Protocol::none;
  std::string pmix_library;             // the MPI library's own, to serve with; empty: instep's
  bool keeps_pmix_security = false;     // the site has chosen PMIx's security module
  std::vector<std::string> node_names;  // of all the plan's nodes, for PMIx
  bool survives_failures = false;       // of single ranks
  std::vector<Program> programs;
  Layout layout;
  int slots = 0;          // room for ranks, spawned ones included
  int universe_size = 0;  // 0: MPI_UNIVERSE_SIZE is not set
  bool oversubscribed = false;

  Binding binding;
  bool binds_shares = false;  // where `binding` chooses no CPUs, each rank gets its own share
  std::optional<int> gpus_in_order;  // for each rank, as Hydra deals them

  std::vector<RankRange> input_ranks{{0, 0}};
  bool merge_err_into_out = false;
  // An srun argument redirects the stream, so the ranks keep the one that Slurm gives them.
  bool slurm_takes_input = false;
  bool slurm_takes_out = false;
  bool slurm_takes_err = false;

  std::string first_host;  // the address or the name at which the ranks reach rank 0's node
  std::vector<std::string> settings_files;  // the library's and its transports', the weakest first
  bool skips_probes = false;                // for hardware that a node lacks
  NetworkLibraries network_libraries;
  bool explains = false;  // the nodes say what they decide

  bool in_job = false;
  bool slurm_signals_every_process = false;
  int grace_seconds = 10;
  bool awaits_checkpoints = false;     // after a signal from outside, the grace has no end
  unsigned long long workarounds = 0;  // a bit for each that is on; see mpi/workarounds.h
  bool traces_crashes = false;
  bool sets_torch_variables = false;
  bool watches_transport = false;    // for the summary
  bool ranks_start_stopped = false;  // for a debugger

  CallerState caller;
  Environment environment;         // for the hosts that ssh reaches
  std::vector<Variable> restored;  // undoes what was changed for a launcher's sake; no value: unset
};

// Which of a node's hardware threads are the job's.
struct JobCpus {
  int count = 0;         // as Slurm counts CPUs; 0: there is no job
  std::string ids;       // Slurm's numbers of the threads, as in "0-3,8"; empty: unknown
  int node_threads = 0;  // how many Slurm believes that the node has; 0: unknown
  bool one_thread_per_core = false;
  bool operator==(const JobCpus&) const = default;
};

// What one node's agent is told about its own part.
struct NodeSpec {
  std::string name;
  int index = 0;     // as the layout counts nodes
  int position = 0;  // among the nodes with ranks
  int nodes = 1;     // with ranks
  JobCpus job;
  std::vector<int> claimed;  // the launch's among the job's CPUs here, from 0; empty: all of them
  int cpus_per_rank = 0;     // 0: an even share
  int output_window = 0;     // bytes of each stream that it may send ahead of the launcher's credit
  std::vector<Variable> restored;  // beside the launch's, what holds on this node alone
};

}  // namespace instep
