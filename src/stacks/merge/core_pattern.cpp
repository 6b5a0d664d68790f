// Turns the kernel's pattern into a glob.
#include "stacks/merge/core_pattern.h"

#include <algorithm>

namespace instep::stacks {
namespace {

void append_literally(std::string& glob, std::string_view text) {
  for (const char c : text) {
    if (std::string_view("*?[\\").find(c) != std::string_view::npos) glob += '\\';
    glob += c;
  }
}

}  // namespace

CoreDestination core_destination(std::string_view pattern, bool uses_pid, int pid,
                                 std::string_view directory) {
  pattern = pattern.substr(0, pattern.find('\n'));
  if (pattern.starts_with('|') || pattern.starts_with('@')) {
    pattern.remove_prefix(std::min(pattern.find_first_not_of("|@ "), pattern.size()));
    return {.handler = std::string(pattern.substr(0, pattern.find(' ')))};
  }
  std::string glob;
  if (!pattern.starts_with('/')) append_literally(glob, std::string(directory) + "/");
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '%') {
      append_literally(glob, pattern.substr(at, 1));
    } else if (++at < pattern.size()) {
      uses_pid &= pattern[at] != 'p';
      glob += pattern[at] == 'p' ? std::to_string(pid) : pattern[at] == '%' ? "%" : "*";
    }
  }
  if (uses_pid) glob.append(".").append(std::to_string(pid));
  return {.glob = glob};
}

}  // namespace instep::stacks
