#include "mpirun/explain/explain.h"
#include "slurm/hostlist.h"

namespace instep::explain {
namespace {

constexpr std::size_t most_rows = 10;
constexpr std::size_t most_single_nodes = 6;
constexpr std::size_t picture_columns = 34;
constexpr std::size_t list_columns = 24;

struct NodeRun {
  std::size_t first;
  std::size_t count;
};

std::vector<NodeRun> runs_of_like_nodes(const std::vector<PlannedNode>& nodes) {
  std::vector<NodeRun> runs;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const bool joins = i > 0 && nodes[i].ranks == nodes[i - 1].ranks &&
                       nodes[i].cpus == nodes[i - 1].cpus &&
                       nodes[i].cpus_per_rank == nodes[i - 1].cpus_per_rank &&
                       (nodes.size() > most_single_nodes || nodes[i].ranks == 0);
    if (!joins) runs.push_back({i, 0});
    ++runs.back().count;
  }
  return runs;
}

std::string name_run(const std::vector<PlannedNode>& nodes, NodeRun run) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < run.count; ++i) names.push_back(nodes[run.first + i].name);
  const std::string list = slurm::compress_hostlist(names);
  return list.size() <= list_columns || run.count == 1 ? list : names[0] + ".." + names.back();
}

std::string list_ranks(const std::vector<int>& ranks) {
  const std::string list = format_ranges(ranks);
  if (list.size() <= list_columns) return list;
  return fmt::format("{},...,{}", list.substr(0, list.rfind(',', list_columns - 10)), ranks.back());
}

// `[0 0|1 1|. .]`: each CPU shows its rank. Ranks that share all the CPUs are `[0-3]`.
std::string picture_by_cpu(const PlannedNode& node, const std::vector<int>& ranks) {
  if (!ranks.empty() && (node.cpus_per_rank == 0 || node.ranks > node.cpus / node.cpus_per_rank)) {
    return fmt::format("[{:^{}}]", list_ranks(ranks), std::max(2 * node.cpus - 1, 1));
  }
  std::string picture = "[";
  const int used = node.ranks * node.cpus_per_rank;
  for (int cpu = 0; cpu < node.cpus && picture.size() <= picture_columns; ++cpu) {
    if (cpu > 0) picture += cpu <= used && cpu % node.cpus_per_rank == 0 ? '|' : ' ';
    picture += cpu < used ? std::to_string(ranks[cpu / node.cpus_per_rank]) : ".";
  }
  return picture + "]";
}

// `[####....]`: the share of the CPUs that ranks have.
std::string picture_to_scale(const PlannedNode& node) {
  const long long columns = picture_columns - 2;
  const long long used = 1LL * node.ranks * node.cpus_per_rank;
  long long filled = node.ranks == 0 ? 0 : columns;
  if (used > 0 && used < node.cpus)
    filled = std::clamp(used * columns / node.cpus, 1LL, columns - 1);
  return fmt::format("[{:.<{}}]", std::string(filled, '#'), columns);
}

std::string describe_share(const PlannedNode& node) {
  if (node.cpus == 0) return "";
  if (node.cpus_per_rank == 0 || node.ranks > node.cpus / node.cpus_per_rank) {
    return fmt::format(", {} {}", node.ranks == 1 ? "with" : "sharing", counted(node.cpus, "CPU"));
  }
  return fmt::format(", {}{}", counted(node.cpus_per_rank, "CPU"), node.ranks == 1 ? "" : " each");
}

LayoutRow draw_run(const Plan& plan, NodeRun run) {
  const PlannedNode& node = plan.nodes[run.first];
  const std::vector<int> ranks = plan.spec.layout.ranks_on(static_cast<int>(run.first));
  LayoutRow row{name_run(plan.nodes, run), picture_by_cpu(node, ranks), "unused"};
  if (row.picture.size() > picture_columns) row.picture = picture_to_scale(node);
  if (ranks.empty()) return row;
  const std::string which = (ranks.size() == 1 ? "rank " : "ranks ") + list_ranks(ranks);
  row.caption = run.count == 1
                    ? which + describe_share(node)
                    : fmt::format("{} x {}{}; {} has {}", run.count, counted(node.ranks, "rank"),
                                  describe_share(node), node.name, which);
  return row;
}

}  // namespace

std::vector<LayoutRow> draw_layout(const Plan& plan) {
  const std::vector<NodeRun> runs = runs_of_like_nodes(plan.nodes);
  const std::size_t leading = runs.size() <= most_rows ? runs.size() : most_rows - 2;
  std::vector<LayoutRow> rows;
  for (std::size_t i = 0; i < leading; ++i) rows.push_back(draw_run(plan, runs[i]));
  if (leading == runs.size()) return rows;

  const std::size_t nodes = runs.back().first - runs[leading].first;
  long long ranks = 0;
  for (std::size_t i = 0; i < nodes; ++i) ranks += plan.nodes[runs[leading].first + i].ranks;
  rows.push_back({"...", "", counted(ranks, "rank") + " on " + counted(nodes, "more node")});
  rows.push_back(draw_run(plan, runs.back()));
  return rows;
}

}  // namespace instep::explain
