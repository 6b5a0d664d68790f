#pragma once

namespace instep::agent {

// The body of instep-agent, which does one node's part of a launch.
int run_agent();

}  // namespace instep::agent
