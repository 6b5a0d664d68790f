#include "model/layout.h"

#include <numeric>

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

long long sum_of(const std::vector<int>& counts) {
  return std::accumulate(counts.begin(), counts.end(), 0LL);
}

std::vector<int> deal_in_turn(int total, const std::vector<int>& room) {
  if (room.empty()) return {};
  std::vector<int> counts = room;
  const auto places = static_cast<long long>(room.size());
  if (const long long excess = total - sum_of(room); excess >= 0) {
    for (long long i = 0; i < places; ++i) {
      counts[i] += static_cast<int>(excess / places) + (i < excess % places ? 1 : 0);
    }
    return counts;
  }
  const auto deal = [&](int rounds) {
    std::transform(room.begin(), room.end(), counts.begin(),
                   [&](int most) { return std::min(most, rounds); });
    return sum_of(counts);
  };
  int whole_rounds = 0;
  for (int step = 1 << 29; step > 0; step /= 2) {
    if (step <= total && deal(whole_rounds + step) <= total) whole_rounds += step;
  }
  long long left = total - deal(whole_rounds);
  for (std::size_t i = 0; left > 0; ++i) {
    if (room[i] == counts[i]) continue;
    ++counts[i];
    --left;
  }
  return counts;
}

std::vector<int> fill_in_order(int total, const std::vector<int>& room) {
  std::vector<int> counts;
  counts.reserve(room.size());
  for (const int most : room) {
    counts.push_back(std::min(most, total));
    total -= counts.back();
  }
  return counts;
}

std::vector<int> share_in_proportion(int total, const std::vector<int>& room) {
  const long long all = sum_of(room);
  if (all == 0) return deal_in_turn(total, room);
  std::vector<int> counts;
  std::vector<int> rounded_down;
  for (const int most : room) {
    const long long scaled = static_cast<long long>(total) * most;
    counts.push_back(static_cast<int>(scaled / all));
    rounded_down.push_back(scaled % all != 0 ? 1 : 0);
  }
  const auto rest = fill_in_order(total - static_cast<int>(sum_of(counts)), rounded_down);
  std::transform(counts.begin(), counts.end(), rest.begin(), counts.begin(), std::plus{});
  return counts;
}

}  // namespace instep
