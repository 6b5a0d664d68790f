// What the nodes of a plan must know to reach mpirun.
#pragma once

#include "channel/contact_info.h"
#include "mpirun/plan/plan.h"

namespace instep::run {

bool has_remote_agents(const Facts& facts, const Plan& plan);

// Without the secrets and the port, which the Listener adds.
channel::ContactInfo make_contact(const Facts& facts, const Plan& plan);

}  // namespace instep::run
