#pragma once

#include <string>

namespace instep {

struct PlannedNode {
  std::string name;
  int cpus = 0;           // the job's there; 0: unknown
  int slots = 0;          // how many ranks it has room for, spawned ones included
  int ranks = 0;          // 0: the launch leaves it free
  int cpus_per_rank = 0;  // 0: its ranks share all its CPUs
  int component = 0;
};

}  // namespace instep
