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

// Version 4 has the option too, but misnumbers the ranks.
bool has_rank_map(const MpiLibrary& library) {
  return library.family == Family::mpich && library.major_version >= 5;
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
  Plan& plan = handover.plan;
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
  plan.warnings.push_back(
      "the library's launcher takes a host that comes again out of turn for another node, so its "
      "ranks will not all share memory");
  return all_blocks(plan);
}

// Whether the launcher's daemons are in Slurm's order. Intel's has one for each node with ranks,
// and the others one for each line.
bool in_slurms_order(const Plan& plan, const std::vector<Turn>& turns, bool intel) {
  std::vector<bool> seen(plan.nodes.size());
  int last = -1;
  for (const Turn& turn : turns) {
    if (intel && (seen[turn.node] || plan.nodes[turn.node].ranks == 0)) continue;
    if (turn.node <= last) return false;
    seen[turn.node] = true;
    last = turn.node;
  }
  return true;
}

void start_through_srun(Handover& handover, const std::vector<Turn>& turns) {
  const bool intel = handover.facts.library.family == Family::intel;
  std::string arguments = srun_arguments(handover.facts, handover.plan);
  // A daemon takes SLURM_NODEID for its place in the host file, but Slurm has an order of its own.
  const bool misplaced = !in_slurms_order(handover.plan, turns, intel);
  if (misplaced && intel) {
    env::change(handover.plan, "I_MPI_HYDRA_BRANCH_COUNT", "1",
                "with a step for each node, the hosts can be out of Slurm's order");
  } else if (misplaced) {
    // The tasks are laid out in the file's order, and env(1) copies their numbers.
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
