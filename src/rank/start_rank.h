// Starts one rank, with the limits, directory, CPUs and streams that its agent ordered.
#pragma once

#include "channel/helper_messages.h"
#include "os/descriptor.h"

namespace instep::rank {

// Starts a rank as our child, which dies with us, and returns its process id. Throws Error.
int start_rank(const channel::ExecSpec& exec, const std::vector<os::Descriptor>& descriptors);

}  // namespace instep::rank
