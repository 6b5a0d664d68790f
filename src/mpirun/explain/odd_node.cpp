// The ways in which a node can differ, and the failures that each could explain.
#include "mpirun/explain/odd_node.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>

#include "model/text.h"
#include "mpirun/explain/summary.h"

namespace instep::explain {
namespace {

std::string files_text(const NodeEvidence& node) {
  std::vector<std::string> files;
  for (const FileSize& file : node.files)
    files.push_back(quote(file.path) + " of " + counted(file.bytes, "byte"));
  return fmt::format("{}", fmt::join(files, " and "));
}

bool is_short_of_memory(const NodeEvidence& node) {
  return node.available_bytes < node.total_bytes / 20;
}

struct Trait {
  // Equal for nodes that are alike.
  std::string (*describe)(const NodeEvidence&);
  bool (*could_explain)(const Incident&, const NodeEvidence&);
};

constexpr Trait node_traits[] = {
    {[](const NodeEvidence& node) { return "the CPU " + cpu_text(node); },
     [](const Incident& incident, const NodeEvidence&) { return incident.signal == SIGILL; }},
    // A file that is missing by now was there when the ranks began, and a wrapper has cleared it
    // away.
    {files_text,
     [](const Incident& incident, const NodeEvidence&) {
       return std::ranges::all_of(incident.nodes, [](const NodeEvidence& node) {
         return std::ranges::count(node.files, -1, &FileSize::bytes) == 0;
       });
     }},
    {[](const NodeEvidence& node) {
       return is_short_of_memory(node)
                  ? "only " + bytes_text(node.available_bytes) + " of memory free"
                  : std::string("memory to spare");
     },
     // Ranks that filled their own node are not the node's fault.
     [](const Incident& incident, const NodeEvidence& node) {
       return is_short_of_memory(node) &&
              std::ranges::none_of(incident.largest_ranks, [&](const RankUsage& rank) {
                return rank.host == node.node &&
                       rank.use.peak_bytes * (node.running_ranks + 1) > node.total_bytes / 2;
              });
     }},
};

}  // namespace

std::string cpu_text(const NodeEvidence& node) {
  return fmt::format("{} ({})", node.cpu, fmt::join(node.cpu_features, " "));
}

std::optional<Cause> judge_odd_node(const Incident& incident) {
  if (incident.failed_nodes.size() != 1) return {};
  const NodeEvidence* odd = nullptr;
  std::vector<const NodeEvidence*> others;
  for (const NodeEvidence& node : incident.nodes) {
    if (node.cpu.empty()) continue;
    node.node == incident.failed_nodes.front() ? static_cast<void>(odd = &node)
                                               : others.push_back(&node);
  }
  if (odd == nullptr || others.empty()) return {};
  std::string text;
  for (const Trait& trait : node_traits) {
    const std::string usual = trait.describe(*others.front());
    const auto is_usual = [&](const NodeEvidence* node) { return trait.describe(*node) == usual; };
    if (!trait.could_explain(incident, *odd) || is_usual(odd) ||
        !std::ranges::all_of(others, is_usual))
      continue;
    text += fmt::format("\nit has {}, and they have {}", trait.describe(*odd), usual);
  }
  if (text.empty()) return {};
  return Cause{"",
               "ranks failed only on " + odd->node + ", which differs from the other nodes" + text,
               "possibly that is the cause; if so, submit with --exclude=" + odd->node};
}

}  // namespace instep::explain
