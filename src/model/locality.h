#pragma once

#include <string>

namespace instep {

// Where a rank is bound, as Open MPI asks PMIx for it.
struct Locality {
  int rank = 0;
  std::string cpus;      // the kernel's numbers: "0-1"
  std::string parts;     // that hold them, by logical number: "SK0:L30:L20:L10:CR0:HT0-1:NM0"
  int package_rank = 0;  // among the node's ranks that begin in its package
};

}  // namespace instep
