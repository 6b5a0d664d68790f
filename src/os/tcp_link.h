// What the kernel knows of a TCP link's other host, and how long it waits for it. The kernel of a
// suspended process still answers.
#pragma once

#include <chrono>

namespace instep::os {

void set_option(int socket, int level, int name, int value);

// Has the kernel probe the link while it is idle.
void probe_link(int socket);

// After an outage of that length. Zero: never. A reader that takes nothing counts as one.
void end_link_after(int socket, std::chrono::seconds outage);

struct LinkState {
  bool is_open = false;
  bool has_unacknowledged = false;
  bool is_silent = false;  // for ten seconds or more, although it was asked again and again
};

LinkState state_of_link(int socket);

}  // namespace instep::os
