#pragma once

#include "channel/invitation.h"
#include "plan/plan.h"

namespace instep::launcher {

bool has_remote_agents(const Facts& facts, const Plan& plan);

// With a new secret, and no port yet.
channel::Invitation invite(const Facts& facts, const Plan& plan);

}  // namespace instep::launcher
