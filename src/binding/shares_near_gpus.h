#pragma once

#include <vector>

#include "binding/binding_parts.h"
#include "binding/visible_gpus.h"

namespace instep::binding {

// As share_out, but ranks go next to the GPUs where `pool` allows it. To get there, an even share
// gives up at most half of its CPUs; a width that is named gives up none.
std::vector<CpuSet> share_out_near(const Topology& topology, const Threads& pool, int ranks,
                                   int threads_each, const std::vector<VisibleGpu>& gpus,
                                   int gpus_each);

}  // namespace instep::binding
