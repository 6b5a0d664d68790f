#pragma once

#include "model/error.h"

namespace instep {

// How a process ended.
struct Ending {
  int code = 0;    // if it exited
  int signal = 0;  // if it was killed
  bool dumped_core = false;

  int status() const { return signal != 0 ? exit_status::signal_base + signal : code; }
  bool operator==(const Ending&) const = default;
};

}  // namespace instep
