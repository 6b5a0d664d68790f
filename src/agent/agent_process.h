// The body of instep-agent, which does one node's part of a launch.
#pragma once

namespace instep::agent {

int run_agent(bool has_contact_as_input);

}  // namespace instep::agent
