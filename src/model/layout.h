#pragma once

#include <vector>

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

}  // namespace instep
