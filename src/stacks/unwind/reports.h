#pragma once

#include <string>
#include <vector>

#include "model/environment.h"
#include "model/evidence.h"
#include "model/stacks.h"

namespace instep::unwind {

// A node's ranks, merged by their folded stacks.
StackReport merge_snapshots(const std::vector<RankSnapshot>& ranks, const std::string& host,
                            const Environment& environment);

// Reads the files that an agent must not wait for: the node's, the program's and its core.
NodeEvidence complete_evidence(EvidenceRequest request);

}  // namespace instep::unwind
