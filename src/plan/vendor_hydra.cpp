#include <fmt/format.h>

#include <algorithm>

#include "env/rules.h"
#include "plan/vendor_parts.h"

namespace instep::plan::vendor {
namespace {

// A line of a host file: the next `ranks` ranks go to `node`. After the last, Hydra starts over.
struct Turn {
  int node = 0;
  int ranks = 0;
};

std::vector<Turn> all_slots(const Plan& plan) {
  std::vector<Turn> turns;
  for (std::size_t node = 0; node < plan.nodes.size(); ++node) {
    const int slots = slots_of(plan.nodes[node]);
    if (slots > 0) turns.push_back({static_cast<int>(node), slots});
  }
  return turns;
}

std::vector<Turn> all_blocks(const Plan& plan) {
  std::vector<Turn> turns;
  plan.layout.for_each_block([&](int node, int, int ranks) { turns.push_back({node, ranks}); });
  return turns;
}

// The turns up to the first node that comes again, if going round those gives all the rest.
std::optional<std::vector<Turn>> one_round(const Plan& plan) {
  std::vector<Turn> turns = all_blocks(plan);
  std::vector<bool> seen(plan.nodes.size());
  std::size_t length = 0;
  for (; length < turns.size() && !seen[turns[length].node]; ++length) {
    seen[turns[length].node] = true;
  }
  for (std::size_t i = length; i < turns.size(); ++i) {
    const Turn& model = turns[i % length];
    const bool cut_short = i + 1 == turns.size() && turns[i].ranks < model.ranks;
    if (turns[i].node != model.node || (turns[i].ranks != model.ranks && !cut_short)) return {};
  }
  turns.resize(length);
  return turns;
}

// -rankmap came with MPICH 4.1, on which MVAPICH 4 builds.
bool has_rank_map(const MpiLibrary& library) {
  if (library.family == Family::intel || library.major_version < 4) return false;
  return library.family == Family::mvapich || library.major_version > 4 ||
         (library.version.starts_with("4.") && !library.version.starts_with("4.0"));
}

std::string rank_map(const Plan& plan) {
  std::vector<int> lines;  // each node's in the host file
  int line = 0;
  for (const PlannedNode& node : plan.nodes) lines.push_back(slots_of(node) > 0 ? line++ : line);
  std::string text = "(vector";
  for (const Layout::Run& run : plan.layout.runs()) {
    for (int round = 0; round < run.rounds; ++round) {
      text += fmt::format(",({},{},{})", lines[run.first_node], run.nodes, run.ranks_each);
    }
  }
  return text + ')';
}

std::vector<Turn> choose_turns(Handover& handover) {
  const Facts& facts = handover.facts;
  const Plan& plan = handover.plan;
  if (fills_in_order(plan)) return all_slots(plan);
  if (has_rank_map(facts.library)) {
    handover.add({"-rankmap", rank_map(plan)});
    return all_slots(plan);
  }
  if (facts.library.family == Family::intel) {
    // Spawned ranks go on down the file.
    std::vector<Turn> turns = all_blocks(plan);
    for (const Turn& all : all_slots(plan)) {
      const int free = all.ranks - plan.nodes[all.node].ranks;
      if (free > 0) turns.push_back({all.node, free});
    }
    return turns;
  }
  if (auto turns = one_round(plan)) return std::move(*turns);
  // It would start a daemon for each line, and srun would put the extra ones on other nodes.
  if (facts.job) throw lacks(facts, "come back to a node out of turn before MPICH 4.1");
  return all_blocks(plan);
}

bool in_slurms_order(const std::vector<Turn>& turns, std::size_t nodes) {
  std::vector<bool> seen(nodes);
  int highest = -1;
  for (const Turn& turn : turns) {
    if (!seen[turn.node] && turn.node < highest) return false;
    seen[turn.node] = true;
    highest = std::max(highest, turn.node);
  }
  return true;
}

void start_through_srun(Handover& handover, const std::vector<Turn>& turns) {
  const bool intel = handover.facts.library.family == Family::intel;
  std::string arguments = srun_arguments(handover.facts, handover.plan);
  // A daemon takes SLURM_NODEID for its line in the host file, but Slurm numbers nodes in its own
  // order. So the tasks are laid out in the file's order, and env(1) copies their numbers.
  if (!in_slurms_order(turns, handover.plan.nodes.size())) {
    arguments += " --distribution=arbitrary /usr/bin/env -SSLURM_NODEID=${SLURM_PROCID}";
  }
  handover.add({"-bootstrap", "slurm"});
  env::change(handover.plan,
              intel ? "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS" : "HYDRA_LAUNCHER_EXTRA_ARGS",
              arguments, "the daemons' step gets the whole environment, and never waits");
  for (const char* name :
       {"HYDRA_LAUNCHER_EXEC", "HYDRA_BOOTSTRAP_EXEC", "I_MPI_HYDRA_BOOTSTRAP_EXEC"}) {
    env::change(handover.plan, name, {}, "srun must start the daemons");
  }
}

}  // namespace

void add_hydra_options(Handover& handover) {
  const Facts& facts = handover.facts;
  Plan& plan = handover.plan;
  const std::vector<Turn> turns = choose_turns(handover);
  std::string hosts;
  for (const Turn& turn : turns) {
    hosts += fmt::format("{}:{}\n", plan.nodes[turn.node].name, turn.ranks);
  }
  // Intel's launcher heeds the counts under this name only.
  handover.add({"-machinefile", handover.attach(std::move(hosts))});
  handover.add({"-usize", std::to_string(plan.orders.universe_size)});
  if (facts.job) start_through_srun(handover, turns);
  if (facts.library.family == Family::intel && plan.orders.cpus != Orders::Cpus::given) {
    env::change(plan, "I_MPI_PIN", "0", "each rank is given its own share of the job's CPUs");
  }
  for (const Variable& variable : variables_for_spawned(facts, plan)) {
    handover.add({"-genv", variable.name, *variable.value});
  }

  const EndPolicy& end = facts.request.end;
  if (!end.any_failure_ends_launch) {
    handover.add({"-disable-auto-cleanup"});
  } else if (!end.unfinalized_exit_fails) {
    throw lacks(facts, "let a rank exit without MPI_Finalize (allowed_exit_without_sync)");
  }
  if (end.print_all_statuses) handover.add({"-print-all-exitcodes"});
}

}  // namespace instep::plan::vendor
