#include <span>
#include <utility>

#include "binding/binding.h"
#include "binding/node_binding.h"
#include "binding/parts.h"
#include "model/lists.h"
#include "model/text.h"

namespace instep::binding {
namespace {

constexpr std::size_t cores_in_a_row = 16;
constexpr std::size_t gpus_in_a_row = 4;

// The socket, the domain, what the row shows, and its picture.
using PictureRow = std::array<std::string, 4>;

std::string name_ranks(const std::vector<int>& ranks) {
  return (ranks.size() == 1 ? "rank " : "ranks ") + format_ranges(ranks);
}

bool touches(const Threads& core, const CpuSet& cpus) { return !threads_among(core, cpus).empty(); }

// `[0 0|1 1 . -]`: a core shows its rank, * if it has several, . if it is idle, and - if it is not
// the launch's. A bar divides L3 caches.
std::string draw_cores(std::span<const Threads> cores, const CpuSet& usable,
                       const std::vector<DrawnRank>& ranks) {
  const std::size_t columns = ranks.empty() ? 1 : std::to_string(ranks.back().rank).size();
  std::string picture;
  std::vector<int> sharing;
  for (std::size_t i = 0; i < cores.size(); ++i) {
    std::vector<int> here;
    for (const DrawnRank& rank : ranks) {
      if (touches(cores[i], rank.cpus)) here.push_back(rank.rank);
    }
    std::string mark = touches(cores[i], usable) ? "." : "-";
    if (!here.empty()) mark = here.size() == 1 ? std::to_string(here[0]) : "*";
    if (here.size() > 1) append(sharing, here);
    const auto cache = [&](std::size_t core) { return cores[core][0].part(Level::l3cache); };
    const char before = i > 0 && cache(i) != cache(i - 1) ? '|' : ' ';
    picture += fmt::format("{}{:>{}}", i == 0 ? '[' : before, mark, columns);
  }
  sort_unique(sharing);
  return picture + (sharing.empty() ? "]" : "]  * " + name_ranks(sharing));
}

// Those whose nearest CPUs begin in the domain with this number.
void add_gpu_rows(const Topology& topology, int domain, const std::vector<VisibleGpu>& gpus,
                  const std::vector<DrawnRank>& ranks, std::vector<PictureRow>& rows) {
  std::size_t count = 0;
  for (const VisibleGpu& gpu : gpus) {
    const Threads near = threads_among(topology.threads, gpu.cpus);
    if ((near.empty() ? Topology::absent : near[0].part(Level::numa)) != domain) continue;
    std::vector<int> users;
    for (const DrawnRank& rank : ranks) {
      if (contains(rank.gpus, gpu.name)) users.push_back(rank.rank);
    }
    const bool starts_row = count++ % gpus_in_a_row == 0;
    if (starts_row) rows.push_back({domain == Topology::absent ? "anywhere" : "", "", "GPUs"});
    rows.back()[3] += fmt::format("{}[{}{}]", starts_row ? "" : " ", gpu.name,
                                  users.empty() ? "" : ": " + name_ranks(users));
  }
}

std::string align_rows(const std::vector<PictureRow>& rows) {
  std::array<std::size_t, 3> widths{};
  for (const PictureRow& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const PictureRow& row : rows) {
    text += fmt::format("  {:{}}  {:{}}  {:{}}  {}\n", row[0], widths[0], row[1], widths[1], row[2],
                        widths[2], row[3]);
  }
  return text;
}

}  // namespace

std::string draw_node(const std::string& name, const Topology& topology, const CpuSet& usable,
                      const std::vector<VisibleGpu>& gpus, const std::vector<DrawnRank>& ranks) {
  std::vector<PictureRow> rows;
  int last_domain = Topology::absent;
  for (const Threads& package : parts_of(topology.threads, Level::package)) {
    std::string socket = fmt::format("socket {}", package[0].part(Level::package));
    for (const Threads& domain : parts_of(package, Level::numa)) {
      const int number = domain[0].part(Level::numa);
      std::string label = fmt::format("domain {}", number);
      const std::vector<Threads> cores = parts_of(domain, Level::core);
      for (std::span<const Threads> rest = cores; !rest.empty();) {
        const auto row = rest.first(std::min(rest.size(), cores_in_a_row));
        rest = rest.subspan(row.size());
        const int first = row.front()[0].part(Level::core);
        rows.push_back({std::exchange(socket, ""), std::exchange(label, ""),
                        row.size() == 1 ? fmt::format("core {}", first)
                                        : fmt::format("cores {}-{}", first, first + row.size() - 1),
                        draw_cores(row, usable, ranks)});
      }
      if (std::exchange(last_domain, number) != number) {
        add_gpu_rows(topology, number, gpus, ranks, rows);
      }
    }
  }
  add_gpu_rows(topology, Topology::absent, gpus, ranks, rows);
  return fmt::format("{}: {}, {}, {}{}\n{}", name,
                     counted(count_parts(topology, Level::package), "socket"),
                     counted(count_parts(topology, Level::numa), "NUMA domain"),
                     counted(count_parts(topology, Level::core), "core"),
                     gpus.empty() ? "" : ", " + counted(std::ssize(gpus), "GPU"), align_rows(rows));
}

}  // namespace instep::binding
