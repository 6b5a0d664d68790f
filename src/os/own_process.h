#pragma once

#include "model/launch_spec.h"

// What a process can learn of itself from the kernel alone, so that a static program may ask.
namespace instep::os {

Environment current_environment();

// As the shell spells it, if PWD is right: other nodes may lack what a link resolves to here.
std::string current_directory(const Environment& environment);

std::string host_name();

// The running program's file, with links resolved.
const std::string& own_executable();

// The CPUs that this process may run on.
CpuSet allowed_cpus();

std::vector<int> own_descriptors();

// CPUs or NUMA nodes, as the kernel's calls take them.
using KernelMask = std::vector<unsigned long>;
KernelMask kernel_mask(const std::vector<int>& numbers);

// An empty mask changes nothing.
bool bind_to_cpus(const KernelMask& cpus) noexcept;

ProcessPolicies own_policies();
// As far as this process may. Its children inherit them.
void adopt(const ProcessPolicies& policies, const CpuSet& cpus);

// Raises the soft limit on locked memory to the hard one, and returns that. None: unlimited.
std::optional<unsigned long long> raise_locked_memory_limit();

// Raises the soft limit on open files to the hard one, and returns what it was at first.
unsigned long long raise_open_file_limit();

// Since 1970.
long long microseconds_now();

}  // namespace instep::os
