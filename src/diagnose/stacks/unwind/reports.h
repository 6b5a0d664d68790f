#pragma once

#include "diagnose/causes/evidence.h"

namespace instep::unwind {

struct CoreDestination {
  std::string handler;  // the program or socket that the kernel hands a core to, if any
  std::string glob;     // else the files that may be the core
};

// Reads kernel.core_pattern as core(5) describes it. What only the kernel knew is left open.
CoreDestination core_destination(std::string_view pattern, bool uses_pid, int pid,
                                 std::string_view directory);

// A node's ranks, merged by their folded stacks.
StackReport merge_snapshots(const std::vector<RankSnapshot>& ranks, const std::string& host,
                            const Environment& environment);

// Reads the files that an agent must not wait for: the node's, the program's and its core.
NodeEvidence complete_evidence(EvidenceRequest request);

}  // namespace instep::unwind
