// What sets apart the one node on which a launch's failures fell.
#pragma once

#include "model/evidence.h"

namespace instep::explain {

// "AMD EPYC 7763 (sse4_2 avx avx2)"
std::string cpu_text(const NodeEvidence& node);

// None unless it differs from all the others, and they agree.
std::optional<Cause> judge_odd_node(const Incident& incident);

}  // namespace instep::explain
