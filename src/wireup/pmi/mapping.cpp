#include "wireup/pmi/mapping.h"

#include "wireup/pmi/wire.h"

namespace instep::pmi {
namespace {

bool numbered_in_rank_order(const Layout& layout) {
  int seen = 0;
  for (const Layout::Run& run : layout.runs()) {
    if (run.first_node > seen) return false;
    seen = std::max(seen, run.first_node + run.nodes);
  }
  return true;
}

// MPICH indexes its tables by node number, and expects the order of the nodes' first ranks.
Layout renumbered(const Layout& layout) {
  if (numbered_in_rank_order(layout)) return layout;
  std::vector<int> numbers(layout.node_count(), -1);
  int next = 0;
  Layout result;
  layout.for_each_block([&](int node, int, int ranks) {
    if (numbers[node] < 0) numbers[node] = next++;
    result.append(numbers[node], ranks);
  });
  return result;
}

// Whether the ranks go round the first run's nodes to the end, the last round perhaps cut short.
bool only_goes_round(const std::vector<Layout::Run>& runs) {
  const Layout::Run& first = runs.front();
  int next_node = 0;
  for (std::size_t i = 1; i < runs.size(); ++i) {
    const Layout::Run& run = runs[i];
    const bool partial_node =
        i + 1 == runs.size() && run.nodes == 1 && run.ranks_each < first.ranks_each;
    if (run.ranks_each != first.ranks_each && !partial_node) return false;
    if (run.first_node != next_node || run.rounds > 1) return false;
    next_node += run.nodes;
  }
  return next_node <= first.nodes;
}

std::optional<std::string> as_value(const std::vector<Layout::Run>& runs) {
  // Some readers hold the whole reply, not just the value, in a buffer of a value's size.
  constexpr std::size_t room = value_buffer_bytes - 96;
  std::string text = "(vector";
  for (const Layout::Run& run : runs) {
    for (int round = 0; round < run.rounds; ++round) {
      text += fmt::format(",({},{},{})", run.first_node, run.nodes, run.ranks_each);
      if (text.size() >= room) return std::nullopt;
    }
  }
  return text + ')';
}

}  // namespace

std::optional<std::string> process_mapping(const Layout& layout, Rounds rounds) {
  const std::vector<Layout::Run> runs = renumbered(layout).runs();
  if (runs.empty()) return std::nullopt;
  if (auto whole = as_value(runs)) return whole;
  if (rounds == Rounds::all || !only_goes_round(runs)) return std::nullopt;
  const Layout::Run& first = runs.front();
  return as_value({{first.first_node, first.nodes, first.ranks_each, 1}});
}

}  // namespace instep::pmi
