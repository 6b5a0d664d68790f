// A helper's way to its node's agent.
#pragma once

#include "channel/contact_info.h"
#include "channel/helper_messages.h"
#include "os/descriptor.h"

namespace instep::rank {

// The agent's descriptor for the socket that its first helper made.
constexpr int inherited_listener = 3;

struct FoundAgent {
  os::Descriptor socket;
  int child = 0;  // the agent's process id, if we started it
};

// Connects to the node's agent. The first helper starts it.
FoundAgent find_agent(const channel::ContactInfo& contact, const Environment& environment);

// Starts a rank as our child, which dies with us, and returns its process id. Throws Error.
int start_rank(const channel::ExecSpec& exec, const std::vector<os::Descriptor>& descriptors);

}  // namespace instep::rank
