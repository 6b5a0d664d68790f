#pragma once

#include "os/descriptor.h"

// TCP on 127.0.0.1, without blocking and without delay.
namespace instep::os {

struct Listener {
  Descriptor socket;
  int port = 0;
};

Listener listen_on_loopback();

// Empty if nobody is waiting.
Descriptor accept_connection(const Listener& listener);

// Empty if it is refused.
Descriptor connect_to_loopback(int port);

}  // namespace instep::os
