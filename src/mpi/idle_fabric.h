#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/environment.h"
#include "model/fabric.h"

namespace instep::mpi {

// What is known of a rank that talks over TCP beside a port.
struct RankOverTcp {
  struct File {
    std::string path;
    std::string text;
  };
  FabricPorts ports;
  Environment environment;
  std::vector<File> parameter_files;  // Open MPI's, the weakest first
  std::string maps;                   // its /proc/PID/maps
  std::string device_trouble;
  std::optional<unsigned long long> locked_bytes;  // the limit; none: unlimited
};

// The likely reason. Empty if the user or the site asked for TCP.
std::string why_fabric_is_idle(const RankOverTcp& rank);

}  // namespace instep::mpi
