#include "diagnose/summary/summary.h"

#include <tuple>

#include "diagnose/stacks/merge/merging.h"
#include "diagnose/stacks/merge/stack_tree.h"
#include "slurm/hostlist.h"

namespace instep::diagnose {
namespace {

// A shorter run is mostly its start.
constexpr double least_seconds_to_judge = 1;
// Below one half, since one thread on a core of two hardware threads wastes nothing.
constexpr double wasteful_use = 0.4;

double cpu_seconds_of(const ResourceUse& use) {
  return seconds_of(use.user_microseconds + use.system_microseconds);
}

double busy_cpus(const ResourceUse& use) {
  return cpu_seconds_of(use) / seconds_of(std::max(use.wall_microseconds, 1LL));
}

// The lowest rank among equals.
template <typename Measure>
const RankUsage& least_by(const std::vector<RankUsage>& ranks, Measure measure) {
  return *std::ranges::min_element(ranks, [&](const auto& a, const auto& b) {
    return std::tuple(measure(a.use), a.world, a.rank) <
           std::tuple(measure(b.use), b.world, b.rank);
  });
}

Summary::Extremes extremes_of(const std::vector<RankUsage>& ranks) {
  auto peaks = map_list(ranks, [](const RankUsage& rank) { return rank.use.peak_bytes; });
  std::ranges::sort(peaks);
  return {least_by(ranks, [](const ResourceUse& use) { return use.peak_bytes; }),
          least_by(ranks, [](const ResourceUse& use) { return -use.peak_bytes; }),
          (peaks[(peaks.size() - 1) / 2] + peaks[peaks.size() / 2]) / 2,
          least_by(ranks, busy_cpus)};
}

// Ranks that use MPI end together, whoever held them up, and one that waits is as busy as one that
// works. Only among independent ranks is the last to end the one that was waited for.
std::optional<RankUsage> straggler_of(const LaunchUsage& launch) {
  if (!launch.ranks_are_independent || launch.ranks.size() < 2) return {};
  const RankUsage& last =
      least_by(launch.ranks, [](const ResourceUse& use) { return -use.wall_microseconds; });
  const auto is_close = [&](const RankUsage& rank) {
    constexpr long long noise = 200'000;
    return &rank != &last &&
           rank.use.wall_microseconds * 11 / 10 + noise > last.use.wall_microseconds;
  };
  return std::ranges::any_of(launch.ranks, is_close) ? std::nullopt : std::optional(last);
}

void find_idle_cpus(const LaunchUsage& launch, std::vector<Waste>& waste) {
  std::map<std::string, int> shares;
  for (const NodeHolding& node : launch.nodes)
    shares[node.name] = node.held_cpus / std::max(node.ranks, 1);
  std::map<int, std::pair<std::vector<RankSpan>, double>> idle;  // by share
  for (const RankUsage& rank : launch.ranks) {
    const int share = shares[rank.host];
    if (share < 2 || seconds_of(rank.use.wall_microseconds) < least_seconds_to_judge ||
        busy_cpus(rank.use) >= wasteful_use * share) {
      continue;
    }
    idle[share].first.push_back({rank.world, rank.rank, rank.rank});
    idle[share].second += busy_cpus(rank.use);
  }
  for (const auto& [share, found] : idle) {
    const auto ranks = stacks::joined(found.first);
    const double mean = found.second / static_cast<double>(found.first.size());
    waste.push_back(
        {"idle_cpus",
         fmt::format("{:.1f} of {} CPUs were used by {}{}", mean, share,
                     found.first.size() > 1 ? "each of " : "", stacks::ranks_text(ranks)),
         ranks});
  }
}

void find_idle_nodes(const LaunchUsage& launch, std::vector<Waste>& waste) {
  std::vector<std::string> idle;
  for (const NodeHolding& node : launch.nodes) {
    if (node.ranks == 0) idle.push_back(node.name);
  }
  // Spawned ranks may have gone where the plan has none.
  for (const RankUsage& rank : launch.ranks) {
    if (rank.world > 0) std::erase(idle, rank.host);
  }
  if (idle.empty() || launch.job.empty()) return;
  waste.push_back(
      {.kind = "idle_nodes",
       .text = fmt::format("{} of the job's {} nodes ran no rank of this launch: {}", idle.size(),
                           launch.nodes.size(), slurm::compress_hostlist(idle)),
       .nodes = idle});
}

std::string duration_text(double seconds) {
  if (seconds < 600) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 1);
  const auto whole = static_cast<long long>(seconds);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string who(const RankUsage& rank) {
  return stacks::ranks_text({{rank.world, rank.rank, rank.rank}}) + " on " + rank.host;
}

}  // namespace

double seconds_of(long long microseconds) { return static_cast<double>(microseconds) / 1e6; }

Summary summarize(const LaunchUsage& launch) {
  Summary summary;
  for (const NodeHolding& node : launch.nodes) {
    summary.nodes += node.ranks > 0 ? 1 : 0;
    summary.held_cpus += node.held_cpus;
    summary.job_cpus += node.job_cpus;
  }
  for (const RankUsage& rank : launch.ranks) summary.cpu_seconds += cpu_seconds_of(rank.use);
  const double held = seconds_of(launch.wall_microseconds) * static_cast<double>(summary.held_cpus);
  if (!launch.ranks.empty()) {
    if (held > 0) summary.cpu_use = summary.cpu_seconds / held;
    summary.extremes = extremes_of(launch.ranks);
  }
  summary.slowest = straggler_of(launch);
  find_idle_cpus(launch, summary.waste);
  find_idle_nodes(launch, summary.waste);
  return summary;
}

std::string summary_text(const LaunchUsage& launch) {
  const Summary summary = summarize(launch);
  std::string text =
      fmt::format("instep: {} on {} ran for {}, and ended with status {}\n",
                  counted(launch.size, "rank"), counted(summary.nodes, "node"),
                  duration_text(seconds_of(launch.wall_microseconds)), launch.status);
  const auto line = [&](std::string_view topic, const std::string& fact) {
    text += fmt::format("  {:<8} {}\n", topic, fact);
  };
  if (const auto& ends = summary.extremes) {
    std::string cpu = duration_text(summary.cpu_seconds);
    if (summary.cpu_use) {
      cpu += fmt::format(", {:.0f}% of the {} held", 100 * *summary.cpu_use,
                         counted(summary.held_cpus, "CPU"));
    }
    if (!launch.job.empty() && summary.job_cpus > summary.held_cpus)
      cpu += fmt::format("; the job has {}", summary.job_cpus);
    line("CPU", cpu);
    line("memory",
         fmt::format("least {}, median {}, most {} ({})",
                     bytes_text(ends->least_memory.use.peak_bytes), bytes_text(ends->median_bytes),
                     bytes_text(ends->most_memory.use.peak_bytes), who(ends->most_memory)));
    if (const auto& last = summary.slowest)
      line("slowest", who(*last) + ", " + duration_text(seconds_of(last->use.wall_microseconds)));
    line("idlest", fmt::format("{}, {:.0f}% of one CPU", who(ends->idlest),
                               100 * busy_cpus(ends->idlest.use)));
  }
  if (const auto& transport = launch.transport) line("network", transport->text);
  const auto seen = std::ranges::count(launch.ranks, 0, &RankUsage::world);
  if (seen < launch.size)
    line("missing", "there are no figures for " + counted(launch.size - seen, "rank"));
  for (const Waste& waste : summary.waste) line("waste", waste.text);
  return text;
}

void TransportLog::observe(const std::string& node, const NodeTraffic& traffic) {
  if (const FabricPort* port = active_port(traffic.ports)) port_ = *port;
  has_device_open_ |= traffic.has_device_open;
  for (const auto& [ours, theirs] : traffic.tcp_links) {
    link_owners_[{ours, theirs}] = node;
    const auto other = link_owners_.find({theirs, ours});
    uses_tcp_ |= other != link_owners_.end() && other->second != node;
  }
}

Transport TransportLog::transport() const {
  if (!port_) return {"TCP", "TCP"};
  const std::string port = port_->kind + " port " + port_->name;
  if (uses_tcp_)
    return {"TCP", "the ranks are connected by TCP, although the " + port + " is active"};
  if (!has_device_open_) return {"", "no connection between the ranks was seen"};
  return {port_->kind,
          "possibly the " + port + ": its device is open, and no TCP connection was seen"};
}

}  // namespace instep::diagnose
