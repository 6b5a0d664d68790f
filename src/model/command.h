#pragma once

#include <string>
#include <vector>

namespace instep {

struct Command {
  std::vector<std::string> argv;
  // Texts that the command reads as /dev/fd/3, /dev/fd/4 and so on. Each ends in a newline,
  // but for an empty one, which stands for another copy of what the launcher sends to srun.
  std::vector<std::string> files;
  // Orders too long for an argument list. They reach the helper on its standard input.
  std::vector<std::string> orders_on_input;
};

inline std::string attached_file_path(std::size_t index) {
  return "/dev/fd/" + std::to_string(3 + index);
}

}  // namespace instep
