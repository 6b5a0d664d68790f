#include "diagnose/stacks/merge/merging.h"

#include <set>

#include "model/lists.h"

namespace instep::stacks {
namespace {

std::vector<RankSpan> gaps_in(std::vector<RankSpan> present, int size) {
  std::vector<RankSpan> gaps;
  int next = 0;
  for (const RankSpan& span : joined(std::move(present))) {
    if (span.world != 0 || span.first >= size) break;
    if (span.first > next) gaps.push_back({0, next, span.first - 1});
    next = span.last + 1;
  }
  if (next < size) gaps.push_back({0, next, size - 1});
  return gaps;
}

}  // namespace

long long count_ranks(const std::vector<RankSpan>& ranks) {
  long long count = 0;
  for (const RankSpan& span : ranks) count += span.last - span.first + 1;
  return count;
}

std::vector<RankSpan> joined(std::vector<RankSpan> ranks) {
  std::ranges::sort(ranks);
  std::vector<RankSpan> spans;
  for (const RankSpan& span : ranks) {
    if (!spans.empty() && spans.back().world == span.world && span.first - 1 <= spans.back().last) {
      spans.back().last = std::max(spans.back().last, span.last);
    } else {
      spans.push_back(span);
    }
  }
  return spans;
}

StackGroup group_of(const RankProcess& process, std::vector<Frame> frames, std::string trouble) {
  return {std::move(frames),
          std::move(trouble),
          {{process.world, process.rank, process.rank}},
          {process.host},
          {process}};
}

void add_members(StackGroup& group, const StackGroup& from) {
  append(group.ranks, from.ranks);
  append(group.hosts, from.hosts);
  group.motion = {group.motion.still + from.motion.still, group.motion.busy + from.motion.busy,
                  group.motion.moved + from.motion.moved};
  append(group.examples, from.examples);
  std::ranges::sort(group.examples);
  group.examples.resize(std::min(group.examples.size(), most_examples));
}

void settle(StackGroup& group) {
  group.ranks = joined(std::move(group.ranks));
  sort_unique(group.hosts);
  std::ranges::stable_sort(group.hosts, {}, &std::string::size);  // n9 before n10
}

void Merger::add(const StackGroup& group) {
  add_members(groups_[{group.frames, group.trouble}], group);
}

void Merger::add(const StackReport& answer) {
  for (const StackGroup& group : answer.groups) add(group);
  append(rest_.processes, answer.processes);
  rest_.lacks_py_spy |= answer.lacks_py_spy;
  rest_.longest_pause_microseconds =
      std::max(rest_.longest_pause_microseconds, answer.longest_pause_microseconds);
}

StackReport Merger::result(int size, const std::string& absence) const {
  StackReport all = rest_;
  std::ranges::sort(all.processes);
  std::vector<RankSpan> present;
  for (const auto& [stack, members] : groups_) {
    StackGroup& group = all.groups.emplace_back(members);
    group.frames = stack.first;
    group.trouble = stack.second;
    settle(group);
    append(present, group.ranks);
  }
  if (auto gaps = gaps_in(std::move(present), size); !gaps.empty())
    all.groups.push_back({.trouble = absence, .ranks = std::move(gaps)});
  std::ranges::stable_sort(all.groups, {},
                           [](const auto& group) { return -count_ranks(group.ranks); });
  return all;
}

std::vector<LaunchStackReport> merge_launches(const std::vector<NodeAnswer>& answers) {
  struct Gathered {
    int size = 0;
    std::set<std::string> nodes;
    Merger merger;
  };
  std::map<std::pair<std::string, std::string>, Gathered> gathered;
  for (const auto& [node, part] : answers) {
    Gathered& launch = gathered[{part.program, part.launch}];
    launch.size = part.size;
    if (launch.nodes.insert(node).second) launch.merger.add(part.ranks);
  }
  std::vector<LaunchStackReport> launches;
  for (const auto& [name, launch] : gathered)
    launches.push_back(
        {name.second, name.first, launch.size, launch.merger.result(launch.size, no_answer)});
  return launches;
}

}  // namespace instep::stacks
