#pragma once

#include "model/environment.h"
#include "model/host_network.h"
#include "model/library.h"

// Keeps interfaces that lead to no other node from a library, which would offer their addresses to
// its peers. Where every node has the same one, they then wait for ever.
namespace instep::mpi {

struct InterfaceChoice {
  Environment variables;
  std::string left_out;  // "docker0 (172.17.0.1), a bridge with ..."; empty: nothing is
};

// The files in which a site or a user may have chosen the library's interfaces.
std::vector<std::string> network_settings_files(const MpiLibrary& library,
                                                const Environment& environment);

enum class Listener { ranks, launcher };

// A transport whose interfaces the user or the site has chosen is left alone.
InterfaceChoice choose_interfaces(const HostNetwork& network, Family family, Listener listener,
                                  const Environment& environment);

}  // namespace instep::mpi
