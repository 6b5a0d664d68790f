#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/own_process.h"

namespace instep::os {

// The numeric addresses of this host's interfaces.
std::vector<std::string> host_addresses();

// Raises the soft limit on locked memory to the hard one, and returns that. None: unlimited.
std::optional<unsigned long long> raise_locked_memory_limit();

// Raises the soft limit on open files to the hard one, and returns what it was at first.
unsigned long long raise_open_file_limit();

// Since 1970.
long long microseconds_now();

}  // namespace instep::os
