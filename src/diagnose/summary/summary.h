#pragma once

#include "diagnose/causes/evidence.h"

namespace instep::diagnose {

struct NodeHolding {
  std::string name;
  int job_cpus = 0;   // 0: unknown
  int held_cpus = 0;  // those that this launch's ranks may use
  int ranks = 0;
};

// What the ranks' connections show of their traffic between nodes.
struct Transport {
  std::string name;  // "TCP", or the fabric's kind; empty: nothing was seen
  std::string text;
};

struct LaunchUsage {
  std::string job;  // empty: none
  int status = 0;
  long long wall_microseconds = 0;
  int size = 0;
  std::vector<NodeHolding> nodes;
  std::vector<RankUsage> ranks;        // those whose end was seen
  bool ranks_are_independent = false;  // none called MPI_Init
  std::string failure;                 // the message for it
  std::vector<Cause> causes;
  std::optional<Transport> transport;  // none: no MPI between nodes
};

struct Waste {
  std::string kind;  // "idle_cpus" or "idle_nodes"
  std::string text;
  std::vector<RankSpan> ranks;
  std::vector<std::string> nodes;
};

struct Summary {
  struct Extremes {
    RankUsage least_memory;
    RankUsage most_memory;
    long long median_bytes = 0;
    RankUsage idlest;
  };
  int nodes = 0;  // that ran ranks
  long long held_cpus = 0;
  long long job_cpus = 0;
  double cpu_seconds = 0;
  std::optional<double> cpu_use;     // of the CPUs held, from 0 to 1
  std::optional<Extremes> extremes;  // none if no rank's end was seen
  std::optional<RankUsage> slowest;  // none without evidence that the others waited for it
  std::vector<Waste> waste;
};
double seconds_of(long long microseconds);

Summary summarize(const LaunchUsage& launch);

// The lines of --summary.
std::string summary_text(const LaunchUsage& launch);

class TransportLog {
 public:
  void observe(const std::string& node, const NodeTraffic& traffic);
  // For MPI ranks on several nodes.
  Transport transport() const;

 private:
  std::map<std::pair<std::string, std::string>, std::string> link_owners_;
  std::optional<FabricPort> port_;  // an active one
  bool has_device_open_ = false;
  bool uses_tcp_ = false;
};

// docs/json-reports.md is the contract.
std::string stacks_json(const std::string& job, const std::vector<LaunchStackReport>& launches);
std::string ranks_json(const std::string& job, const std::vector<LaunchStackReport>& launches);
std::string summary_json(const LaunchUsage& launch);

}  // namespace instep::diagnose
