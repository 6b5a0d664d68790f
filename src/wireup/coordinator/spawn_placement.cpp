#include "wireup/coordinator/spawn_placement.h"

#include "model/error.h"

namespace instep::wireup {
namespace {

// A node that a program may use.
struct Candidate {
  int node = 0;
  int slots = 1;
  int ranks_before = 0;  // that do not count against those
};

// `hosts` is as in "n1:2,n2".
std::vector<Candidate> candidates_in(std::string_view hosts, const std::vector<NodeRoom>& nodes,
                                     const FindNode& find_node) {
  std::vector<Candidate> candidates;
  for (const std::string_view entry : split(hosts, ", ")) {
    const auto parts = split(entry, ":");
    const auto node = parts.empty() ? std::nullopt : find_node(parts[0]);
    if (!node) throw Error("the host " + quote(entry) + " is not among the launch's nodes");
    const auto slots = parts.size() > 1 ? to_integer(parts[1]) : std::nullopt;
    const long long room =
        std::clamp<long long>(slots.value_or(nodes[*node].slots), 1, limits::ranks_per_node);
    candidates.push_back({*node, static_cast<int>(room), slots ? nodes[*node].ranks : 0});
  }
  for (int node = 0; hosts.empty() && node < std::ssize(nodes); ++node) {
    if (nodes[node].slots > 0) candidates.push_back({node, nodes[node].slots});
  }
  return candidates;
}

}  // namespace

Layout place_spawned(const std::vector<Program>& programs, std::vector<NodeRoom> nodes,
                     const FindNode& find_node) {
  Layout layout;
  for (const Program& program : programs) {
    const std::vector<Candidate> candidates = candidates_in(program.host, nodes, find_node);
    if (program.count < 0 ||
        program.count > 1LL * limits::ranks_per_node * std::ssize(candidates) ||
        program.count > limits::ranks - layout.size()) {
      throw Error("the nodes cannot take " + counted(program.count, "more rank"));
    }
    const auto round_of = [&](const Candidate& each) {
      return (nodes[each.node].ranks - each.ranks_before) / each.slots;
    };
    auto next = candidates.end();
    for (int rank = 0, round = 0; rank < program.count; ++rank) {
      while (next != candidates.end() && round_of(*next) > round) ++next;
      if (next == candidates.end())
        round = round_of(*(next = std::ranges::min_element(candidates, {}, round_of)));
      const int node = next->node;
      if (++nodes[node].ranks > limits::ranks_per_node)
        throw Error("a node would have more than " + counted(limits::ranks_per_node, "rank"));
      layout.append(node, 1);
    }
  }
  if (layout.size() == 0) throw Error("it asks for no ranks");
  return layout;
}

}  // namespace instep::wireup
