#include "diagnose/stacks/merge/merging.h"
#include "diagnose/summary/summary.h"
#include "model/json.h"

namespace instep::diagnose {
namespace {

// Raised only when a field is removed or changes its meaning.
constexpr int report_format = 1;

Json report_head(const std::string& job) {
  return {{"format", report_format}, {"instep", INSTEP_VERSION}, {"job", or_null(job)}};
}

Json span_json(const RankSpan& span) {
  return {{"world", span.world}, {"first", span.first}, {"last", span.last}};
}

Json process_json(const RankProcess& process) {
  return {{"world", process.world},
          {"rank", process.rank},
          {"host", process.host},
          {"pid", process.pid},
          {"state", process.state}};
}

Json frame_json(const Frame& frame) {
  return {{"function", or_null(frame.function)}, {"file", or_null(frame.file)},
          {"line", or_null(frame.line)},         {"module", or_null(frame.module)},
          {"offset", or_null(frame.offset)},     {"recursive", frame.recursive}};
}

Json group_json(const StackGroup& group) {
  return {{"count", stacks::count_ranks(group.ranks)},
          {"ranks", json_list(group.ranks, span_json)},
          {"hosts", group.hosts},
          {"examples", json_list(group.examples, process_json)},
          {"frames", json_list(group.frames, frame_json)},
          {"trouble", or_null(group.trouble)}};
}

template <typename Fill>
std::string job_report(const std::string& job, const std::vector<LaunchStackReport>& launches,
                       Fill fill) {
  Json report = report_head(job);
  report["launches"] = json_list(launches, [&](const LaunchStackReport& launch) {
    Json entry{{"launch", launch.launch}, {"program", launch.program}, {"size", launch.size}};
    fill(entry, launch.ranks);
    return entry;
  });
  return json_text(report);
}

Json usage_json(const RankUsage& rank) {
  return {{"world", rank.world},
          {"rank", rank.rank},
          {"host", rank.host},
          {"status", rank.status},
          {"wall_seconds", seconds_of(rank.use.wall_microseconds)},
          {"user_seconds", seconds_of(rank.use.user_microseconds)},
          {"system_seconds", seconds_of(rank.use.system_microseconds)},
          {"peak_bytes", rank.use.peak_bytes}};
}

Json holding_json(const NodeHolding& node) {
  return {{"name", node.name},
          {"ranks", node.ranks},
          {"held_cpus", node.held_cpus},
          {"job_cpus", or_null(node.job_cpus)}};
}

Json waste_json(const Waste& waste) {
  return {{"kind", waste.kind},
          {"text", waste.text},
          {"ranks", json_list(waste.ranks, span_json)},
          {"nodes", waste.nodes}};
}

}  // namespace

std::string stacks_json(const std::string& job, const std::vector<LaunchStackReport>& launches) {
  return job_report(job, launches, [](Json& entry, const StackReport& ranks) {
    entry["longest_pause_seconds"] = seconds_of(ranks.longest_pause_microseconds);
    entry["stacks"] = json_list(ranks.groups, group_json);
  });
}

std::string ranks_json(const std::string& job, const std::vector<LaunchStackReport>& launches) {
  return job_report(job, launches, [](Json& entry, const StackReport& ranks) {
    entry["ranks"] = json_list(ranks.processes, process_json);
  });
}

std::string summary_json(const LaunchUsage& launch) {
  const Summary summary = summarize(launch);
  const auto& ends = summary.extremes;
  Json report = report_head(launch.job);
  report["status"] = launch.status;
  report["failure"] = or_null(launch.failure);
  report["causes"] = json_list(launch.causes, [](const Cause& cause) {
    return Json{{"name", cause.name}, {"text", cause.text}, {"remedy", cause.remedy}};
  });
  report["size"] = launch.size;
  report["wall_seconds"] = seconds_of(launch.wall_microseconds);
  report["cpu_seconds"] = summary.cpu_seconds;
  report["held_cpus"] = summary.held_cpus;
  report["cpu_use"] = summary.cpu_use ? Json(*summary.cpu_use) : Json();
  report["median_peak_bytes"] = ends ? Json(ends->median_bytes) : Json();
  report["least_memory"] = ends ? usage_json(ends->least_memory) : Json();
  report["most_memory"] = ends ? usage_json(ends->most_memory) : Json();
  report["slowest"] = summary.slowest ? usage_json(*summary.slowest) : Json();
  report["idlest"] = ends ? usage_json(ends->idlest) : Json();
  report["transport"] = or_null(launch.transport.value_or(Transport{}).name);
  report["waste"] = json_list(summary.waste, waste_json);
  report["nodes"] = json_list(launch.nodes, holding_json);
  std::vector<RankUsage> ranks = launch.ranks;
  std::ranges::sort(ranks, {}, [](const RankUsage& rank) { return RankId{rank.world, rank.rank}; });
  report["ranks"] = json_list(ranks, usage_json);
  return json_text(report);
}

}  // namespace instep::diagnose
