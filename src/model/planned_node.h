#pragma once

#include <string>
#include <vector>

namespace instep {

struct PlannedNode {
  std::string name;
  int cpus = 0;           // the job's there; 0: unknown
  int slots = 0;          // how many ranks it has room for, spawned ones included
  int ranks = 0;          // 0: the launch leaves it free
  int cpus_per_rank = 0;  // 0: its ranks share all its CPUs
  int component = 0;
  bool even_share = false;   // nobody named cpus_per_rank, so the node may round it to cores
  int spawn_slots = 0;       // how many ranks it takes before spawned ones go on to the next node
  std::vector<int> claimed;  // the launch's among the job's CPUs there; empty: all of them
};

}  // namespace instep
