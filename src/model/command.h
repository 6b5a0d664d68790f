#pragma once

#include <string>
#include <vector>

namespace instep {

struct Command {
  std::vector<std::string> argv;
  // Texts that the command reads as /dev/fd/3, /dev/fd/4 and so on. Each ends in a newline.
  std::vector<std::string> files;

  // Returns the file's path.
  std::string attach(std::string text) {
    files.push_back(std::move(text));
    return "/dev/fd/" + std::to_string(2 + files.size());
  }
};

}  // namespace instep
