// TCP, without blocking and without delay.
#pragma once

#include <chrono>

#include "model/network.h"
#include "os/descriptor.h"

namespace instep::os {

struct Listener {
  Descriptor socket;
  int port = 0;
};

// Without their speeds, which take the driver a while to tell.
std::vector<NetworkInterface> network_interfaces(bool with_local = false);
int megabits_of(const std::string& interface);

// The local ones, such as loopback's, mean nothing to another host.
std::vector<std::string> host_addresses(bool with_local = true);

// On every address, at a free port in the range; at any port if `first_port` is 0. A connection is
// offered only once it has sent something.
Listener listen_on_network(int first_port, int last_port);

// A free port for another program to listen on. No other launch gets it while `reservation` is
// open.
int reserve_port(Descriptor& reservation);

// Empty with errno set if nobody is waiting.
Descriptor accept_connection(const Listener& listener);

// Empty if it fails, with errno set and the reason in `failure`.
Descriptor connect_to_host(const std::string& host, int port, std::chrono::seconds patience,
                           std::string& failure);

}  // namespace instep::os
