#include <array>
#include <cstdint>

#include "mpirun/cli/text_file.h"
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

constexpr auto ends_name = [] {
  std::array<bool, 256> table{};
  for (const unsigned char c : std::string_view("\n\r \t#/,:[")) table[c] = true;
  return table;
}();

// The names before each line's first blank or comment, without their counts.
template <typename Visit>
void for_each_host(std::string_view text, Visit visit) {
  const char* at = text.data();
  const char* const end = at + text.size();
  const auto skip_name = [&] {
    while (at != end && !ends_name[static_cast<unsigned char>(*at)]) ++at;
  };
  while (at != end) {
    while (at != end && is_space(*at)) ++at;
    const char* const start = at;
    bool is_range = false;
    for (skip_name(); at != end && *at == '['; skip_name()) {
      is_range = true;
      at = std::find_if(at, end, [](char c) { return c == ']' || c == '\n'; });
    }
    if (at != start) visit(std::string_view(start, at), is_range);
    for (; at != end && *at == ':'; skip_name()) ++at;
    if (at != end && *at != ',') at = std::find(at, end, '\n');
    if (at != end) ++at;
  }
}

// The same for a host in any case, with or without its domain.
std::uint64_t hash_of_host(std::string_view name) {
  std::uint64_t hash = 14695981039346656037U;
  for (const char c : name) {
    if (c == '.' && name[0] > '9') break;
    hash = (hash ^ static_cast<unsigned char>(c | ' ')) * 1099511628211U;
  }
  return hash;
}

// A fault in a range is the parser's to report, with its line.
std::size_t names_in_range(std::string_view range) {
  try {
    return slurm::count_hostlist(range);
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
  if (contains(text, "/*")) return;
  std::size_t mentions = 0;
  for_each_host(text, [&](std::string_view name, bool is_range) {
    check_list_items(mentions += is_range ? names_in_range(name) : 1);
  });
  if (mentions <= limits::nodes) return;
  std::vector<std::uint64_t> hashes;
  hashes.reserve(mentions);
  const auto add = [&](std::string_view name) { hashes.push_back(hash_of_host(name)); };
  for_each_host(text, [&](std::string_view name, bool is_range) {
    if (!is_range) return add(name);
    if (names_in_range(name) > 0) slurm::for_each_in_hostlist(name, add);
  });
  sort_unique(hashes);
  if (std::ssize(hashes) > limits::nodes)
    throw Error(fmt::format("the hosts are past the limit of {} nodes", limits::nodes));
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
    is_continued = contains(line, '\\');
  });
}

}  // namespace instep::cli
