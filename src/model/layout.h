#pragma once

#include "model/limits.h"
#include "model/lists.h"
#include "model/text.h"

namespace instep {

// Which node each rank is on. Run-length coded, so a regular job costs by its nodes, not its ranks.
class Layout {
 public:
  // `ranks_each` consecutive ranks on each of `nodes` consecutive nodes, all that `rounds` times.
  struct Run {
    int first_node = 0;
    int nodes = 1;
    int ranks_each = 1;
    int rounds = 1;
    int size() const { return nodes * ranks_each * rounds; }
    bool operator==(const Run&) const = default;
  };

  // Adds the next ranks, merging them into the runs before where it can.
  void append(Run run);
  void append(int node, int ranks) { append(Run{node, 1, ranks, 1}); }

  const std::vector<Run>& runs() const { return runs_; }
  int size() const { return size_; }
  int node_count() const;  // the highest node's index, plus one
  int node_of(int rank) const;
  std::vector<int> ranks_on(int node) const;  // ascending
  std::vector<int> counts() const;            // ranks on each node

  // Calls visit(node, first_rank, ranks) for each block of consecutive ranks, in rank order.
  template <typename Visit>
  void for_each_block(Visit visit) const {
    int rank = 0;
    for (const Run& run : runs_) {
      for (int block = 0; block < run.nodes * run.rounds; ++block, rank += run.ranks_each) {
        visit(run.first_node + block % run.nodes, rank, run.ranks_each);
      }
    }
  }

  bool operator==(const Layout&) const = default;

 private:
  bool merge_last_two();

  std::vector<Run> runs_;
  int size_ = 0;
};

struct RankRange {
  int first = 0;
  int last = 0;
  bool operator==(const RankRange&) const = default;
};

constexpr RankRange all_ranks{0, limits::ranks};

inline bool contains(const std::vector<RankRange>& ranges, int rank) {
  return std::ranges::any_of(
      ranges, [&](const RankRange& range) { return range.first <= rank && rank <= range.last; });
}

long long sum_of(const std::vector<int>& counts);

// Each of these shares `total` things among places that have `room`, and returns what each gets.

// One to each place in turn while it has room; what is left over goes to all in turn.
std::vector<int> deal_in_turn(int total, const std::vector<int>& room);

// Each place is filled before the next. What is left over is not given out.
std::vector<int> fill_in_order(int total, const std::vector<int>& room);

// In proportion to their room, which they pass only if `total` is more than all of it.
std::vector<int> share_in_proportion(int total, const std::vector<int>& room);

}  // namespace instep
