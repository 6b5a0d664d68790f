#pragma once

#include <functional>
#include <string>
#include <vector>

#include "os/descriptor.h"

namespace instep::os {

// A new directory that only its owner can enter, in memory where the node allows.
std::string make_private_directory();

// Removes the files in /dev/shm whose names start with one of `prefixes`.
void remove_shared_memory(const std::vector<std::string>& prefixes);

// A sleeping process that cleans up if we are killed: it kills every process that has `mark` in its
// environment, removes `directory`, and calls `tidy`. If we live, the destructor removes the
// directory. Make it before any thread.
class Janitor {
 public:
  Janitor(const std::string& mark, std::string directory, const std::function<void()>& tidy);
  Janitor(const Janitor&) = delete;
  Janitor& operator=(const Janitor&) = delete;
  ~Janitor();

  int pid() const { return pid_; }

 private:
  std::string directory_;
  Descriptor lifeline_;
  int pid_ = 0;
};

}  // namespace instep::os
