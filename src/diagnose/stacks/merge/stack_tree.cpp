#include "diagnose/stacks/merge/stack_tree.h"

#include <algorithm>
#include <tuple>

#include "diagnose/stacks/merge/merging.h"
#include "diagnose/stacks/merge/names.h"
#include "model/text.h"
#include "slurm/hostlist.h"

namespace instep::stacks {
namespace {

constexpr std::size_t chain_columns = 64;
constexpr std::size_t range_columns = 48;
// Of more branches than these at one fork, those in the middle share a line.
constexpr std::size_t largest_branches = 4;
constexpr std::size_t smallest_branches = 5;
constexpr std::size_t most_crash_frames = 16;

std::string rank_name(int world, int rank) {
  return world == 0 ? std::to_string(rank) : fmt::format("{} of spawn {}", rank, world);
}

struct Branch {
  std::string text;
  StackGroup members;
  std::vector<Branch> children;
  long long size() const { return count_ranks(members.ranks); }
};

using Fork = std::vector<const StackGroup*>;

// Ranks that compute in one function are seldom at one line of it, so those share a leaf.
std::string leaf_text(const Fork& groups) {
  Frame least = groups.front()->frames.back();
  int last_line = least.line;
  for (const StackGroup* group : groups) {
    const Frame& frame = group->frames.back();
    least.line = std::min(least.line, frame.line);
    last_line = std::max(last_line, frame.line);
    if (frame.offset != least.offset) least.offset = 0;
  }
  least.recursive = false;
  return frame_text(least) + (last_line > least.line ? fmt::format("-{}", last_line) : "");
}

// What `groups` do below their first `depth` frames, which they share.
std::vector<Branch> branches_of(const Fork& groups, std::size_t depth) {
  std::map<std::tuple<Frame, bool, std::string>, Fork> forks;
  for (const StackGroup* group : groups) {
    const bool is_leaf = depth + 1 >= group->frames.size();
    Frame frame = group->frames.empty() ? Frame() : group->frames[depth];
    if (is_leaf) frame = {.function = frame.function, .file = frame.file, .module = frame.module};
    forks[{frame, is_leaf, group->trouble}].push_back(group);
  }
  std::vector<Branch> branches;
  for (const auto& [key, fork] : forks) {
    const auto& [frame, is_leaf, trouble] = key;
    Branch& branch = branches.emplace_back();
    for (const StackGroup* group : fork) add_members(branch.members, *group);
    settle(branch.members);
    branch.text = fork.front()->frames.empty() ? "(" + on_one_line(trouble) + ")"
                  : is_leaf                    ? leaf_text(fork)
                                               : frame_text(frame);
    if (!is_leaf) branch.children = branches_of(fork, depth + 1);
  }
  std::ranges::sort(branches, [](const Branch& a, const Branch& b) {
    return a.size() != b.size() ? a.size() > b.size() : a.members.ranks < b.members.ranks;
  });
  if (branches.size() > largest_branches + smallest_branches + 1) {
    const auto first = branches.begin() + largest_branches;
    const auto end = branches.end() - smallest_branches;
    Branch others{.text = fmt::format("({} other places)", end - first)};
    for (auto at = first; at != end; ++at) add_members(others.members, at->members);
    settle(others.members);
    *first = std::move(others);
    branches.erase(first + 1, end);
  }
  return branches;
}

long long smallest_leaf(const std::vector<Branch>& branches, long long least) {
  for (const Branch& branch : branches)
    least = smallest_leaf(branch.children, std::min(least, branch.size()));
  return least;
}

std::string process_text(const RankProcess& process) {
  return fmt::format("rank {} on {}, pid {}, {}", rank_name(process.world, process.rank),
                     process.host, process.pid, process.state);
}

class TreePage {
 public:
  explicit TreePage(const std::vector<Branch>& roots) {
    for (const Branch& root : roots) total_ += root.size();
    smallest_ = smallest_leaf(roots, total_);
    for (const Branch& root : roots) add(root, "", "");
  }

  std::string text() const {
    std::size_t width = 0;
    for (const auto& [left, right] : rows_) {
      if (!right.empty()) width = std::max(width, std::min(left.size(), chain_columns));
    }
    std::string text;
    for (const auto& [left, right] : rows_)
      text += right.empty() ? left + "\n" : fmt::format("{:<{}}   {}\n", left, width, right);
    return text;
  }

 private:
  void add(const Branch& start, const std::string& twig, const std::string& indent) {
    const Branch* branch = &start;
    std::string line = twig + branch->text;
    while (branch->children.size() == 1) {
      branch = &branch->children.front();
      if (line.size() + branch->text.size() + 3 > chain_columns)
        rows_.emplace_back(std::exchange(line, indent + " "), "");
      line += " > " + branch->text;
    }
    if (branch->children.empty()) return add_leaf(*branch, line, indent);
    rows_.emplace_back(line, counted(branch->size(), "rank"));
    for (const Branch& child : branch->children) {
      const bool is_last = &child == &branch->children.back();
      add(child, indent + (is_last ? "`- " : "|- "), indent + (is_last ? "   " : "|  "));
    }
  }

  void add_leaf(const Branch& leaf, const std::string& line, const std::string& indent) {
    const StackGroup& group = leaf.members;
    if (leaf.size() == 1 && !group.examples.empty()) {
      rows_.emplace_back(line, process_text(group.examples.front()));
      return;
    }
    const bool is_odd = leaf.size() == smallest_ && leaf.size() < total_ && !group.hosts.empty();
    const std::string hosts = is_odd ? slurm::compress_hostlist(group.hosts) : "";
    const bool shows_hosts = is_odd && hosts.size() <= range_columns;
    rows_.emplace_back(line, ranks_text(group.ranks) + (shows_hosts ? " on " + hosts : ""));
    if (!is_odd) return;
    for (const RankProcess& process : group.examples)
      rows_.emplace_back(indent, "  " + process_text(process));
  }

  long long total_ = 0;
  long long smallest_ = 0;
  std::vector<std::pair<std::string, std::string>> rows_;
};

}  // namespace

std::string frame_text(const Frame& frame) {
  std::string text = frame.function.empty() ? frame.module : frame.function;
  if (frame.offset != 0) text += fmt::format("+{:#x}", frame.offset);
  if (!frame.file.empty()) text += fmt::format("  {}:{}", base_name(frame.file), frame.line);
  if (waits_for_gpu(frame)) text += " (waiting for the GPU)";
  return on_one_line(frame.recursive ? text + " (recursive)" : text);
}

std::string ranks_text(const std::vector<RankSpan>& ranks) {
  const long long count = count_ranks(ranks);
  if (count == 1) return "rank " + rank_name(ranks.front().world, ranks.front().first);
  std::string list;
  int world = 0;
  for (const RankSpan& span : ranks) {
    if (!list.empty()) list += span.world == world ? "," : "; ";
    if (list.size() > range_columns) {
      list += "...";
      break;
    }
    if (std::exchange(world, span.world) != span.world) list += fmt::format("spawn {}: ", world);
    list += std::to_string(span.first);
    if (span.last > span.first) list += fmt::format("-{}", span.last);
  }
  return counted(count, "rank") + ": " + list;
}

std::string launch_heading(const LaunchStackReport& launch) {
  const bool is_long = launch.program.size() > chain_columns;
  return on_one_line(launch.program.substr(0, chain_columns)) + (is_long ? "...: " : ": ") +
         counted(launch.size, "rank") + "\n";
}

std::string stack_tree(const StackReport& stacks) {
  Fork all;
  for (const StackGroup& group : stacks.groups) all.push_back(&group);
  return TreePage(branches_of(all, 0)).text() +
         (stacks.lacks_py_spy
              ? "To see the lines of a Python script here, put py-spy on PATH: pip install py-spy\n"
              : "");
}

std::string rank_table(const std::vector<RankProcess>& processes) {
  std::size_t rank_width = 4;
  std::size_t host_width = 4;
  for (const RankProcess& process : processes) {
    rank_width = std::max(rank_width, rank_name(process.world, process.rank).size());
    host_width = std::max(host_width, process.host.size());
  }
  const auto row = [&](std::string_view rank, std::string_view host, const auto& pid,
                       std::string_view state) {
    return fmt::format("{:<{}}  {:<{}}  {:<7}  {}\n", rank, rank_width, host, host_width, pid,
                       state);
  };
  std::string text = row("RANK", "HOST", "PID", "STATE");
  for (const RankProcess& process : processes)
    text += row(rank_name(process.world, process.rank), process.host, process.pid, process.state);
  return text;
}

std::string core_text(const CoreReport& core, int pid) {
  const std::string start = fmt::format("pid {} dumped core", pid);
  if (core.handler.ends_with("systemd-coredump"))
    return fmt::format("{} to systemd; on that node, run: coredumpctl debug {}", start, pid);
  if (!core.handler.empty()) return start + " to the program " + quote(core.handler);
  if (core.file.empty()) {
    return start + ", but its file is not at kernel.core_pattern=" + quote(core.pattern) +
           "\nit may have changed its directory, or another rank's core replaced it";
  }
  return start + " to " + quote(core.file);
}

std::string frames_text(const std::vector<Frame>& frames) {
  std::string text;
  const std::size_t shown = std::min(frames.size(), most_crash_frames);
  for (std::size_t i = 0; i < shown; ++i)
    text += (i == 0 ? "\nin   " : "\nfrom ") + frame_text(frames[frames.size() - 1 - i]);
  if (shown < frames.size()) text += "\nfrom " + counted(frames.size() - shown, "more frame");
  return text;
}

}  // namespace instep::stacks
