#pragma once

#include <optional>
#include <string>
#include <vector>

namespace instep {

// What a rank and the children that it waited for have used.
struct ResourceUse {
  long long wall_microseconds = 0;
  long long user_microseconds = 0;
  long long system_microseconds = 0;
  long long peak_bytes = 0;  // resident, of the largest process
};

struct RankUsage {
  int world = 0;
  int rank = 0;
  std::string host;
  int status = 0;
  ResourceUse use;
};

struct NodeHolding {
  std::string name;
  int job_cpus = 0;   // 0: unknown
  int held_cpus = 0;  // those that this launch's ranks may use
  int ranks = 0;
};

struct Cause {
  std::string name;  // stable, for the JSON and the site's record
  std::string text;
  std::string remedy;
  bool is_headline = false;  // it stands in place of the news of the first rank's end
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

}  // namespace instep
