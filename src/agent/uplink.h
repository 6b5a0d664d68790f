#pragma once

#include <vector>

#include "channel/contact_info.h"
#include "channel/messages.h"
#include "os/descriptor.h"

// An agent's way to its launcher.
namespace instep::agent {

// The names under which the launcher may be reached from here, the likeliest first.
std::vector<std::string> hosts_of_launcher(const channel::ContactInfo& contact,
                                           const Environment& environment);

channel::Hello introduce(const channel::ContactInfo& contact, const Environment& environment);

// By a local socket if the launcher is on this host. Throws Error, which says what to check.
os::Descriptor connect_to_launcher(const channel::ContactInfo& contact,
                                   const Environment& environment);

}  // namespace instep::agent
