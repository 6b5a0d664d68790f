#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/binding.h"
#include "model/console.h"
#include "model/layout.h"
#include "model/library.h"
#include "model/world.h"

namespace instep {

// All that the rank helper needs to know to start ranks.
struct Orders {
  enum class Role {
    task,    // a Slurm task: start the rank with the task's number, and watch it
    node,    // start all the ranks here, watch them, and serve their wire-up
    vendor,  // a child of the library's launcher: set up the rank that it names, and become it
  };
  enum class Cpus {
    given,       // apply `binding` within the CPUs that the helper was given
    even_share,  // share them evenly among the node's ranks
    claim,       // take `cpus_per_rank` for each rank that no other launch of the job has taken
  };

  Role role = Role::task;
  Family family = Family::none;
  int library_version = 0;  // the major one
  Dialect dialect = Dialect::openmpi4;
  Protocol protocol = Protocol::none;
  Layout layout;  // empty: Slurm chooses the nodes, and the step's variables tell
  int universe_size = 0;
  bool oversubscribed = false;
  Binding binding;
  Cpus cpus = Cpus::given;
  int cpus_per_rank = 0;
  std::optional<int> gpus_per_rank;
  std::vector<RankRange> input_ranks{{0, 0}};
  bool merge_err_into_out = false;
  bool in_job = false;
  bool slurm_signals_every_process = false;
  int grace_seconds = 10;
  std::vector<Program> programs;  // for the vendor role, the rank's own is enough

  bool operator==(const Orders&) const = default;
};

// The helper's arguments. Defaults are left out, and the last program's words come last.
std::vector<std::string> to_words(const Orders& orders);
Orders orders_from_words(const std::vector<std::string>& words);

}  // namespace instep
