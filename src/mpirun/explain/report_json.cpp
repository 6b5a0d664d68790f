#include "mpirun/explain/report_json.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>

#include "mpirun/explain/summary.h"
#include "stacks/merge/merging.h"

namespace instep::explain {
namespace {

using Report = nlohmann::ordered_json;

// Raised only when a field is removed or changes its meaning.
constexpr int report_format = 1;

template <typename Value>
Report unless_empty(const Value& value) {
  return value == Value() ? Report() : Report(value);
}

template <typename Item, typename Convert>
Report report_list(const std::vector<Item>& items, Convert convert) {
  Report list = Report::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

Report report_head(const std::string& job) {
  return {{"format", report_format}, {"instep", INSTEP_VERSION}, {"job", unless_empty(job)}};
}

std::string report_text(const Report& report) {
  return report.dump(2, ' ', false, Report::error_handler_t::replace) + "\n";
}

Report span_json(const RankSpan& span) {
  return {{"world", span.world}, {"first", span.first}, {"last", span.last}};
}

Report process_json(const RankProcess& process) {
  return {{"world", process.world},
          {"rank", process.rank},
          {"host", process.host},
          {"pid", process.pid},
          {"state", process.state}};
}

Report frame_json(const Frame& frame) {
  return {{"function", unless_empty(frame.function)}, {"file", unless_empty(frame.file)},
          {"line", unless_empty(frame.line)},         {"module", unless_empty(frame.module)},
          {"offset", unless_empty(frame.offset)},     {"recursive", frame.recursive}};
}

Report group_json(const StackGroup& group) {
  return {{"count", stacks::count_ranks(group.ranks)},
          {"ranks", report_list(group.ranks, span_json)},
          {"hosts", group.hosts},
          {"examples", report_list(group.examples, process_json)},
          {"frames", report_list(group.frames, frame_json)},
          {"trouble", unless_empty(group.trouble)}};
}

template <typename Fill>
std::string job_report(const std::string& job, const std::vector<LaunchStackReport>& launches,
                       Fill fill) {
  Report report = report_head(job);
  report["launches"] = report_list(launches, [&](const LaunchStackReport& launch) {
    Report entry{{"launch", launch.launch}, {"program", launch.program}, {"size", launch.size}};
    fill(entry, launch.ranks);
    return entry;
  });
  return report_text(report);
}

Report usage_json(const RankUsage& rank) {
  return {{"world", rank.world},
          {"rank", rank.rank},
          {"host", rank.host},
          {"status", rank.status},
          {"wall_seconds", seconds_of(rank.use.wall_microseconds)},
          {"user_seconds", seconds_of(rank.use.user_microseconds)},
          {"system_seconds", seconds_of(rank.use.system_microseconds)},
          {"peak_bytes", rank.use.peak_bytes}};
}

Report holding_json(const NodeHolding& node) {
  return {{"name", node.name},
          {"ranks", node.ranks},
          {"held_cpus", node.held_cpus},
          {"job_cpus", unless_empty(node.job_cpus)}};
}

Report waste_json(const Waste& waste) {
  return {{"kind", waste.kind},
          {"text", waste.text},
          {"ranks", report_list(waste.ranks, span_json)},
          {"nodes", waste.nodes}};
}

}  // namespace

std::string stacks_json(const std::string& job, const std::vector<LaunchStackReport>& launches) {
  return job_report(job, launches, [](Report& entry, const StackReport& ranks) {
    entry["longest_pause_seconds"] = seconds_of(ranks.longest_pause_microseconds);
    entry["stacks"] = report_list(ranks.groups, group_json);
  });
}

std::string ranks_json(const std::string& job, const std::vector<LaunchStackReport>& launches) {
  return job_report(job, launches, [](Report& entry, const StackReport& ranks) {
    entry["ranks"] = report_list(ranks.processes, process_json);
  });
}

std::string summary_json(const LaunchUsage& launch) {
  const Summary summary = summarize(launch);
  const auto& ends = summary.extremes;
  Report report = report_head(launch.job);
  report["status"] = launch.status;
  report["failure"] = unless_empty(launch.failure);
  report["causes"] = report_list(launch.causes, [](const Cause& cause) {
    return Report{{"name", cause.name}, {"text", cause.text}, {"remedy", cause.remedy}};
  });
  report["size"] = launch.size;
  report["wall_seconds"] = seconds_of(launch.wall_microseconds);
  report["cpu_seconds"] = summary.cpu_seconds;
  report["held_cpus"] = summary.held_cpus;
  report["cpu_use"] = summary.cpu_use ? Report(*summary.cpu_use) : Report();
  report["median_peak_bytes"] = ends ? Report(ends->median_bytes) : Report();
  report["least_memory"] = ends ? usage_json(ends->least_memory) : Report();
  report["most_memory"] = ends ? usage_json(ends->most_memory) : Report();
  report["slowest"] = summary.slowest ? usage_json(*summary.slowest) : Report();
  report["idlest"] = ends ? usage_json(ends->idlest) : Report();
  report["transport"] = unless_empty(launch.transport.value_or(Transport{}).name);
  report["waste"] = report_list(summary.waste, waste_json);
  report["nodes"] = report_list(launch.nodes, holding_json);
  std::vector<RankUsage> ranks = launch.ranks;
  std::sort(ranks.begin(), ranks.end(), [](const RankUsage& a, const RankUsage& b) {
    return std::tie(a.world, a.rank) < std::tie(b.world, b.rank);
  });
  report["ranks"] = report_list(ranks, usage_json);
  return report_text(report);
}

}  // namespace instep::explain
