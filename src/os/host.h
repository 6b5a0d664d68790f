#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/environment.h"

namespace instep::os {

Environment current_environment();

// As the shell spells it, if PWD is right: other nodes may lack what a link resolves to here.
std::string current_directory(const Environment& environment);

std::string host_name();

// The numeric addresses of this host's interfaces.
std::vector<std::string> host_addresses();

// Raises the soft limit on locked memory to the hard one, and returns that. None: unlimited.
std::optional<unsigned long long> raise_locked_memory_limit();

// Raises the soft limit on open files to the hard one, and returns what it was at first.
unsigned long long raise_open_file_limit();

// Async-signal-safe.
void set_open_file_limit(unsigned long long soft) noexcept;

bool has_rdma_device();

// How many processes the kernel has killed for lack of memory since it booted.
long long out_of_memory_kills();

// Comparable between nodes, as far as their clocks agree.
long long microseconds_now();

}  // namespace instep::os
