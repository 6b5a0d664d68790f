#pragma once

#include "channel/contact_info.h"
#include "mpirun/plan/plan.h"

namespace instep::run {

bool has_remote_agents(const Facts& facts, const Plan& plan);

// With a new secret, and no port yet.
channel::ContactInfo make_contact(const Facts& facts, const Plan& plan);

}  // namespace instep::run
