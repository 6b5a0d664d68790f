#pragma once

#include "channel/invitation.h"
#include "model/launch_spec.h"

namespace instep::node {

// All that an agent knows before it starts a rank.
struct Assignment {
  channel::Invitation invitation;
  Environment environment;  // the agent's own
  LaunchSpec spec;
  NodeSpec node;
};

}  // namespace instep::node
