#pragma once

#include <vector>

#include "channel/invitation.h"
#include "channel/messages.h"
#include "os/descriptor.h"

// An agent's way to its launcher.
namespace instep::node {

// The names under which the launcher may be reached from here, the likeliest first.
std::vector<std::string> hosts_of_launcher(const channel::Invitation& invitation,
                                           const Environment& environment);

channel::Hello introduce(const channel::Invitation& invitation, const Environment& environment);

// By a local socket if the launcher is on this host. Throws Error, which says what to check.
os::Descriptor connect_to_launcher(const channel::Invitation& invitation,
                                   const Environment& environment);

}  // namespace instep::node
