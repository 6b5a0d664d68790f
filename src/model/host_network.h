#pragma once

#include <string>
#include <vector>

namespace instep {

// One that is up, and has an address beyond IPv6's own for the link.
struct NetworkInterface {
  std::string name;
  std::string address;        // its first
  std::string dead_end;       // why it leads to no other node; empty: it may
  bool reaches_peer = false;  // the route to one of the launch's nodes takes it
  int megabits = 0;           // in a second; 0: unknown
};

// What decides which interfaces a library may use on a host. All empty if none is a dead end.
struct HostNetwork {
  std::vector<NetworkInterface> interfaces;  // without loopback
  std::vector<std::string> rdma_ports;       // "mlx5_0:1"
  std::vector<std::string> settings;         // the names that the library's files give values
};

}  // namespace instep
