#pragma once

#include <string>

#include "model/binding.h"
#include "model/environment.h"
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

// Output passes through large buffers, for each of which the kernel would otherwise clear new
// pages.
void keep_freed_memory();

ProcessPolicies own_policies();
// As far as this process may. Its children inherit them.
void adopt(const ProcessPolicies& policies, const CpuSet& cpus);

}  // namespace instep::os
