#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/stacks.h"
#include "model/usage.h"

namespace instep::explain {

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

// "1.5 GiB"
std::string bytes_text(long long bytes);
double seconds_of(long long microseconds);
double cpu_seconds_of(const ResourceUse& use);

Summary summarize(const LaunchUsage& launch);

// The lines of --summary.
std::string summary_text(const LaunchUsage& launch);

}  // namespace instep::explain
