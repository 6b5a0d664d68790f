#include "cli/size_checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "model/error.h"
#include "model/limits.h"
#include "slurm/hostlist.h"

namespace instep::cli {
namespace {

bool is_space(char c) { return c == ' ' || c == '\t'; }

template <typename Visit>
void for_each_uncommented_line(std::string_view text, Visit visit) {
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    while (!line.empty() && is_space(line.front())) line.remove_prefix(1);
    while (!line.empty() && (is_space(line.back()) || line.back() == '\r')) line.remove_suffix(1);
    if (!line.empty() && line[0] != '#' && line[0] != '/') visit(line);
  }
}

// The names before a line's first blank or comment, without their counts.
template <typename Visit>
void for_each_host(std::string_view text, Visit visit) {
  for_each_uncommented_line(text, [&](std::string_view line) {
    bool in_range = false;
    for (std::size_t start = 0, end = std::string_view::npos, at = 0; at <= line.size(); ++at) {
      const char c = at < line.size() ? line[at] : ' ';
      if (c == '[' || c == ']') in_range = c == '[';
      if (c == ':') end = std::min(end, at);
      const bool is_last = is_space(c) || c == '#' || c == '/';
      if (!is_last && (c != ',' || in_range)) continue;
      if (at > start && !in_range) visit(line.substr(start, std::min(end, at) - start));
      if (is_last) return;
      start = at + 1;
      end = std::string_view::npos;
    }
  });
}

// Counts different names by their hashes, in a table that stays in the processor's cache.
class NodeCounter {
 public:
  void add(std::string_view name) {
    std::uint64_t hash = 14695981039346656037U;
    const bool has_domain = !name.empty() && name[0] > '9';
    for (const char c : has_domain ? name.substr(0, name.find('.')) : name) {
      hash = (hash ^ static_cast<unsigned char>(c | ' ')) * 1099511628211U;
    }
    const auto mark = static_cast<std::uint32_t>(hash >> 32) | 1U;
    std::size_t slot = (hash ^ hash >> 21) % slots;
    while (marks_[slot] != 0 && marks_[slot] != mark) slot = (slot + 1) % slots;
    if (marks_[slot] == 0 && ++count_ > limits::nodes) {
      throw Error(fmt::format("the hosts are past the limit of {} nodes", limits::nodes));
    }
    marks_[slot] = mark;
  }

 private:
  static constexpr std::size_t slots = 1 << 21;
  static_assert(slots > std::size_t{2} * limits::nodes);
  std::vector<std::uint32_t> marks_ = std::vector<std::uint32_t>(slots);
  int count_ = 0;
};

bool is_range(std::string_view name) { return name.find('[') != std::string_view::npos; }

// A fault in a range is the parser's to report, with its line.
std::size_t names_in(std::string_view name) {
  try {
    return is_range(name) ? slurm::count_hostlist(name) : 1;
  } catch (const Error&) {
    return 0;
  }
}

}  // namespace

void check_program_count(std::size_t programs) {
  if (programs <= limits::programs) return;
  throw Error(fmt::format("the launch has more than {} programs", limits::programs),
              "give ranks that run the same command one segment, with -n");
}

void check_list_items(std::size_t items) {
  if (items <= limits::list_items) return;
  throw Error(
      fmt::format("the launch's lists name more than {} hosts and CPUs", limits::list_items),
      "name each host once, with a count");
}

void check_size_of_hosts(std::string_view text) {
  if (text.find("/*") != std::string_view::npos) return;
  std::size_t mentions = 0;
  for_each_host(text, [&](std::string_view name) { check_list_items(mentions += names_in(name)); });
  if (mentions <= limits::nodes) return;
  NodeCounter nodes;
  for_each_host(text, [&](std::string_view name) {
    if (!is_range(name)) return nodes.add(name);
    if (names_in(name) == 0) return;
    slurm::for_each_in_hostlist(name, [&](std::string_view each) { nodes.add(each); });
  });
}

void check_size_of_rank_file(std::string_view text) {
  std::size_t lines = 0;
  for_each_uncommented_line(text, [&](std::string_view) { check_list_items(++lines); });
}

// Only a line that begins with a count or a program is sure to be one.
void check_size_of_app_file(std::string_view text) {
  std::size_t programs = 0;
  bool is_continued = false;
  for_each_uncommented_line(text, [&](std::string_view line) {
    const bool is_program = line[0] != '-' || line.starts_with("-n ") || line.starts_with("-np ");
    if (is_program && !is_continued) check_program_count(++programs);
    is_continued = line.find('\\') != std::string_view::npos;
  });
}

}  // namespace instep::cli
