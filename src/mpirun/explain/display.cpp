#include "mpirun/explain/explain.h"

namespace instep::explain {
namespace {

// Where Open MPI's two versions differ. {id} stands where they print an id of their own.
struct DisplayFormat {
  std::string_view allocation_head;
  std::string_view allocation_node;
  std::string_view map_head;
  std::string_view map_node;
  std::string_view map_rank;
  std::string_view map_foot;
};

constexpr DisplayFormat openmpi4_display = {
    "\n======================   ALLOCATED NODES   ======================\n",
    "\t{name}: flags=0x11 slots={slots} max_slots=0 slots_inuse=0 state=UP\n",
    " Data for JOB [{id},1] offset 0 Total slots allocated {slots}\n\n"
    " ========================   JOB MAP   ========================\n",
    "\n Data for node: {name}\tNum slots: {slots}\tMax slots: 0\tNum procs: {ranks}\n",
    " \tProcess OMPI jobid: [{id},1] App: {app} Process rank: {rank} Bound: N/A\n",
    "\n =============================================================\n"};

constexpr DisplayFormat openmpi5_display = {
    "\n======================   ALLOCATED NODES FOR JOB instep-{id}@1  ======================\n",
    "    {name}: slots={slots} max_slots=0 slots_inuse=0 state=UP\n",
    "\n========================   JOB MAP   ========================\n"
    "Data for JOB instep-{id}@1 offset 0 Total slots allocated {slots}\n",
    "\nData for node: {name}\tNum slots: {slots}\tMax slots: 0\tNum procs: {ranks}\n",
    "        Process jobid: instep-{id}@1 App: {app} Process rank: {rank} Bound: N/A\n",
    "\n=============================================================\n"};

std::vector<std::vector<int>> ranks_by_node(const Plan& plan) {
  std::vector<std::vector<int>> ranks(plan.nodes.size());
  plan.spec.layout.for_each_block([&](int node, int first, int count) {
    for (int rank = first; rank < first + count; ++rank) ranks[node].push_back(rank);
  });
  return ranks;
}

std::string display_allocation(const Plan& plan, const DisplayFormat& format,
                               const std::string& id) {
  std::string text = fmt::format(fmt::runtime(format.allocation_head), fmt::arg("id", id));
  for (const PlannedNode& node : plan.nodes) {
    text += fmt::format(fmt::runtime(format.allocation_node), fmt::arg("name", node.name),
                        fmt::arg("slots", node.slots));
  }
  return text + std::string(65, '=') + "\n";
}

std::string display_map(const Plan& plan, const DisplayFormat& format, const std::string& id) {
  const long long slots = sum_of(map_list(plan.nodes, &PlannedNode::slots));
  std::string text =
      fmt::format(fmt::runtime(format.map_head), fmt::arg("id", id), fmt::arg("slots", slots));
  const auto ranks = ranks_by_node(plan);
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    if (ranks[i].empty()) continue;
    text += fmt::format(fmt::runtime(format.map_node), fmt::arg("name", plan.nodes[i].name),
                        fmt::arg("slots", plan.nodes[i].slots), fmt::arg("ranks", ranks[i].size()));
    for (const int rank : ranks[i]) {
      const auto app = program_of(plan.spec.programs, rank);
      text += fmt::format(fmt::runtime(format.map_rank), fmt::arg("id", id), fmt::arg("app", app),
                          fmt::arg("rank", rank));
    }
  }
  return text.append(format.map_foot);
}

std::string display_rank_map(const Plan& plan) {
  std::string text;
  const auto ranks = ranks_by_node(plan);
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    if (!ranks[i].empty())
      text += fmt::format("({}:{})\n", plan.nodes[i].name, fmt::join(ranks[i], ","));
  }
  return text + "\n";
}

}  // namespace

std::string requested_displays(const Facts& facts, const Plan& plan) {
  const Request& request = facts.request;
  const DisplayFormat& format =
      request.dialect == Dialect::openmpi5 ? openmpi5_display : openmpi4_display;
  const std::string id = facts.job ? facts.job->job_id : "0";
  std::string text;
  if (request.display_allocation) text += display_allocation(plan, format, id);
  if (request.display_map) text += display_map(plan, format, id);
  if (request.print_rank_map) text += display_rank_map(plan);
  return text;
}

}  // namespace instep::explain
