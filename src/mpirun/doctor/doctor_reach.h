#pragma once

#include <string>

#include "os/descriptor.h"

namespace instep::doctor {

// A port that the nodes can knock on. It accepts nothing, and reads nothing.
struct Doorbell {
  os::Descriptor socket;
  int port = 0;
};

Doorbell open_doorbell();

// Why `host` cannot be reached at `port`; empty if it can.
std::string ring_doorbell(const std::string& host, const std::string& port);

}  // namespace instep::doctor
