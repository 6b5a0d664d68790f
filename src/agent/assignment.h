#pragma once

#include <functional>
#include <set>

#include "channel/contact_info.h"
#include "channel/messages.h"
#include "model/evidence.h"
#include "model/launch_spec.h"

namespace instep::agent {

using Send = std::function<void(const channel::Report&)>;

// All that an agent knows before it starts a rank.
struct Assignment {
  channel::ContactInfo contact;
  Environment environment;  // the agent's own
  LaunchSpec spec;
  NodeSpec node;
  GroupMemory memory;             // as it was at the start
  bool is_beside_mpirun = false;  // on its host
};

}  // namespace instep::agent
