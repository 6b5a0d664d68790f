#pragma once

#include "model/topology.h"

namespace instep::binding {

// The line that --report-bindings prints for a rank, with its newline. Empty `cpus`: unbound.
std::string report_binding(const Topology& topology, const CpuSet& cpus, const Binding& binding,
                           int rank, const std::string& host, int process_id);

// For those of a node's `ranks` that are bound, which is where `cpus` is not empty.
std::vector<Locality> localities(const Topology& topology, const std::vector<int>& ranks,
                                 const std::vector<CpuSet>& cpus);

}  // namespace instep::binding
