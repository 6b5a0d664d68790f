#pragma once

#include <map>
#include <optional>
#include <utility>

#include "diagnose/stacks/merge/stacks.h"

struct Dwfl;

namespace instep::unwind {

struct ThreadStack {
  std::vector<Frame> frames;
  // A hash of the variables of the program's own frames. It stays the same while a call blocks.
  std::size_t variables = 0;
};

// Turns addresses into frames with libdw, the outermost first. It names each place in a file once,
// however many ranks are there.
class Unwinder {
 public:
  // One stack for each thread.
  std::vector<ThreadStack> unwind(const ProcessSnapshot& process);

  // The stack of the thread that crashed. None if the file is not the core of that process.
  std::optional<std::vector<Frame>> unwind_core(const std::string& path, int pid);

 private:
  ThreadStack walk(Dwfl* session, const ThreadSnapshot& thread, bool without_handlers);

  const std::vector<Frame>& frames_named(Dwfl* session, std::uint64_t address);

  std::map<std::pair<std::string, std::uint64_t>, std::vector<Frame>> named_;
};

}  // namespace instep::unwind
