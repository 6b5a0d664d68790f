#pragma once

#include <string>
#include <vector>

#include "model/environment.h"
#include "model/snapshot.h"
#include "model/stacks.h"

namespace instep::unwind {

// A node's ranks, merged by their folded stacks.
StackReport merge_snapshots(const std::vector<RankSnapshot>& ranks, const std::string& host,
                            const Environment& environment);

CoreReport examine_core(const DumpedProcess& process);

}  // namespace instep::unwind
