// The agent's side of the crash hook.
#pragma once

#include "model/evidence.h"

namespace instep::os {

// Reads the process that waits in the hook, and lets it go on to die.
void read_crash(int pid, std::uint64_t record_address, Fault& fault, ProcessSnapshot& snapshot);

}  // namespace instep::os
