// Keeps an interface from the library if another node has the same address. The library would offer
// that address to its peers, which would then call themselves and wait for ever.
#pragma once

#include "model/environment.h"
#include "model/library.h"
#include "model/network.h"

namespace instep::mpi {

struct NodeNetwork {
  std::vector<NetworkInterface> interfaces;
  std::vector<std::string> duplicates;  // addresses
  std::vector<std::string> rdma_ports;  // "mlx5_0:1"
};

struct InterfaceChoice {
  Environment variables;
  std::string left_out;  // "docker0 (172.17.0.1)"; empty: nothing is
};

// `settings` are the rank's variables, with what the library's files set. A transport whose
// interfaces are chosen there is left alone.
InterfaceChoice choose_interfaces(const NodeNetwork& network, Family family,
                                  const Environment& settings);

}  // namespace instep::mpi
