#pragma once

#include <string>
#include <vector>

#include "model/binding.h"
#include "os/descriptor.h"

namespace instep::os {

// CPUs that launches on one node agree not to share. A claim lasts while its descriptor is open, so
// nothing is left behind however a launch ends.
struct CpuClaims {
  CpuSet cpus;
  std::vector<Descriptor> holds;
};

// The first `count` of `candidates` that nobody holds under `scope`, or none if there are fewer.
CpuClaims claim_cpus(const std::string& scope, const CpuSet& candidates, std::size_t count);

}  // namespace instep::os
