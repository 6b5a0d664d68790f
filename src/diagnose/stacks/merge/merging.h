#pragma once

// Merges the stacks of many ranks, nodes and launches.

#include <map>
#include <utility>

#include "diagnose/stacks/merge/stacks.h"

namespace instep::stacks {

constexpr std::size_t most_examples = 4;
constexpr const char* no_answer = "ended, or no answer";

long long count_ranks(const std::vector<RankSpan>& ranks);

// Ascending, with neighbours joined.
std::vector<RankSpan> joined(std::vector<RankSpan> ranks);

StackGroup group_of(const RankProcess& process, std::vector<Frame> frames, std::string trouble);

// Adds the ranks of `from`, in no order. settle() then orders them.
void add_members(StackGroup& group, const StackGroup& from);
void settle(StackGroup& group);

// Joins equal stacks: a node's ranks, and then the nodes' answers. Their order does not matter.
class Merger {
 public:
  void add(const StackGroup& group);
  void add(const StackReport& answer);

  // The largest group comes first. The first world's ranks below `size` that
  // are in none get one more, with `absence` as its trouble.
  StackReport result(int size = 0, const std::string& absence = "") const;

 private:
  std::map<std::pair<std::vector<Frame>, std::string>, StackGroup> groups_;
  StackReport rest_;
};

// A job's launches, from what its agents said. One that was reached twice counts once.
std::vector<LaunchStackReport> merge_launches(const std::vector<NodeAnswer>& answers);

}  // namespace instep::stacks
