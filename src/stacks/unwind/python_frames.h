#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "model/environment.h"
#include "model/stacks.h"

namespace instep::unwind {

// Asks py-spy, the one on PATH or else the one in instep's packages, where a script is.
class PythonReader {
 public:
  PythonReader(const Environment& environment, std::chrono::milliseconds patience);

  // The main thread's frames, the outermost first. Empty if py-spy fails, or once time is up.
  std::vector<Frame> frames_of(int pid) const;

  bool has_tool() const { return !tool_.empty(); }

 private:
  const Environment& environment_;
  std::string tool_;
  std::chrono::steady_clock::time_point deadline_;
};

}  // namespace instep::unwind
