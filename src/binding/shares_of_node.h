#pragma once

#include "binding/parts.h"
#include "binding/visible_gpus.h"

namespace instep::binding {

// Disjoint CPUs for each of `ranks` out of `pool`, in logical order. Each gets `threads_each`
// hardware threads rounded up to whole cores, or with 0 an even share rounded down to them. Where
// cores are too few for that, the count of threads is exact. Ranks spread over the node, and stay
// within one L3 cache, NUMA domain or package if all of them can. If they do not fit, every set is
// empty.
std::vector<CpuSet> share_out(const Threads& pool, int ranks, int threads_each);

// As share_out, but ranks go next to the GPUs where `pool` allows it. An even share may shrink
// by up to half for that, but a rank always gets the `threads_each` that it asked for.
std::vector<CpuSet> share_out_near(const Topology& topology, const Threads& pool, int ranks,
                                   int threads_each, const std::vector<VisibleGpu>& gpus,
                                   int gpus_each);

}  // namespace instep::binding
