#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/snapshot.h"
#include "model/stacks.h"

struct Dwfl;

namespace instep::unwind {

// Turns addresses into frames with libdw, the outermost first. It names each place in a file once,
// however many ranks are there.
class Unwinder {
 public:
  // One stack for each thread.
  std::vector<std::vector<Frame>> unwind(const ProcessSnapshot& process);

  // The stack of the thread that crashed. None if the file is not the core of that process.
  std::optional<std::vector<Frame>> unwind_core(const std::string& path, int pid);

 private:
  std::vector<Frame> frames_of(Dwfl* session, int thread, bool without_handlers);

  std::map<std::pair<std::string, std::uint64_t>, std::vector<Frame>> named_;
};

}  // namespace instep::unwind
