// The nodes' ports to a fast network, and what the ranks were seen to make of them.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace instep {

// The kinds of hardware that a node has. In doubt, it has them.
struct NodeDevices {
  bool has_fabric = true;  // InfiniBand, RoCE, EFA, Omni-Path or Slingshot
  bool has_gpu = true;
  bool has_kernel_copy = true;  // xpmem or knem
};

struct FabricPort {
  std::string name;   // "mlx5_0:1"
  std::string kind;   // "InfiniBand", "RoCE", "Omni-Path", "iWARP", "Slingshot" or "RDMA"
  std::string state;  // the kernel's word
  int megabits = 0;   // a second; 0: unknown

  bool is_active() const { return state == "ACTIVE"; }
  bool operator==(const FabricPort&) const = default;
};

using FabricPorts = std::vector<FabricPort>;

// The first that is active; null if none is.
const FabricPort* active_port(const FabricPorts& ports);

// "RoCE port mlx5_0:1 is DOWN", or "... runs at 100 Gb/s".
std::string describe_port(const FabricPort& port);

// A port that is down or slower where those of the same name on at least half the nodes are not.
struct OddPort {
  std::string node;
  FabricPort port;
  std::string text;
};
std::vector<OddPort> odd_ports(const std::map<std::string, FabricPorts>& by_node);

// RDMA pins every buffer that it sends from, so anything much under a node's memory is too little.
constexpr unsigned long long enough_locked_bytes = 1ULL << 30;

// What a node that has a port has seen of its ranks' traffic since their MPI_Init.
struct NodeTraffic {
  FabricPorts ports;
  bool has_device_open = false;  // which a library may have opened only to probe it
  // The two addresses of each TCP connection to another host, ours first.
  std::vector<std::pair<std::string, std::string>> tcp_links;

  bool operator==(const NodeTraffic&) const = default;
};

// One that is up, other than loopback.
struct NetworkInterface {
  std::string name;
  std::vector<std::string> addresses;  // without IPv6's own for the link
  int megabits = 0;                    // in a second; 0: unknown
};

// An address that two nodes of a launch both have, as a container bridge gives them.
struct DuplicateAddress {
  std::string address;
  std::string interface;  // on the first node
  std::string first_node;
  std::string second_node;
};

}  // namespace instep
