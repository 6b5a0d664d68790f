#include "model/layout.h"

#include <algorithm>

namespace instep {

void Layout::append(Run run) {
  if (run.size() == 0) return;
  if (run.nodes == 1) run = {run.first_node, 1, run.size(), 1};
  size_ += run.size();
  runs_.push_back(run);
  while (runs_.size() > 1 && merge_last_two()) runs_.pop_back();
}

bool Layout::merge_last_two() {
  Run& before = runs_[runs_.size() - 2];
  const Run& last = runs_.back();
  const bool same_nodes = before.first_node == last.first_node && before.nodes == last.nodes;
  if (same_nodes && last.nodes == 1) {
    before.ranks_each += last.ranks_each;
    return true;
  }
  if (before.ranks_each != last.ranks_each) return false;
  if (same_nodes) {
    before.rounds += last.rounds;
    return true;
  }
  if (before.rounds > 1 || last.rounds > 1 || last.first_node != before.first_node + before.nodes) {
    return false;
  }
  before.nodes += last.nodes;
  return true;
}

int Layout::node_count() const {
  int count = 0;
  for (const Run& run : runs_) count = std::max(count, run.first_node + run.nodes);
  return count;
}

int Layout::node_of(int rank) const {
  for (const Run& run : runs_) {
    if (rank < run.size()) return run.first_node + rank / run.ranks_each % run.nodes;
    rank -= run.size();
  }
  return -1;
}

std::vector<int> Layout::ranks_on(int node) const {
  std::vector<int> ranks;
  int start = 0;
  for (const Run& run : runs_) {
    const int offset = node - run.first_node;
    for (int round = 0; offset >= 0 && offset < run.nodes && round < run.rounds; ++round) {
      const int first = start + (round * run.nodes + offset) * run.ranks_each;
      for (int i = 0; i < run.ranks_each; ++i) ranks.push_back(first + i);
    }
    start += run.size();
  }
  return ranks;
}

std::vector<int> Layout::counts() const {
  std::vector<int> counts(node_count());
  for (const Run& run : runs_) {
    for (int i = 0; i < run.nodes; ++i) counts[run.first_node + i] += run.ranks_each * run.rounds;
  }
  return counts;
}

}  // namespace instep
