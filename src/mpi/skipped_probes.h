#pragma once

// An MPI library spends most of a short run looking for hardware. These rows spare it the search
// for what a node does not have. With a row, the library chooses the same transports as without it.

#include "model/launch_spec.h"
#include "model/network.h"

namespace instep::mpi {

struct SkippedProbe {
  std::string variable;
  std::string value;   // for FI_PROVIDER_PATH, the caller fills it in
  std::string reason;  // follows "skips"
};

// `settings` are the rank's variables, with what the library's files set.
std::vector<SkippedProbe> probes_to_skip(const LaunchSpec& spec, const NodeDevices& devices,
                                         const Environment& settings);

// Whether a file in libfabric's directory of providers is one that needs a fabric.
bool is_fabric_provider(std::string_view file_name);

}  // namespace instep::mpi
