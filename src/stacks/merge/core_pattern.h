#pragma once

// Where a core goes.

#include <string>
#include <string_view>

namespace instep::stacks {

struct CoreDestination {
  std::string handler;  // the program or socket that the kernel hands a core to, if any
  std::string glob;     // else the files that may be the core
};

// Reads kernel.core_pattern as core(5) describes it. What only the kernel knew is left open.
CoreDestination core_destination(std::string_view pattern, bool uses_pid, int pid,
                                 std::string_view directory);

}  // namespace instep::stacks
