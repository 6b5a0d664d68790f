// The doctor's look at the nodes. Each judges itself, and their findings are then merged.
#pragma once

#include <map>

#include "model/fabric.h"
#include "mpirun/doctor/doctor_findings.h"

namespace instep::doctor {

struct NodeReport {
  Findings findings;
  FabricPorts ports;
};

// The job's nodes through a side step, or else this host. Each of `programs` has an absolute
// directory. Throws Error.
Findings examine_nodes(const Facts& facts, const std::vector<Segment>& programs);

// Its part on each node, which answers a question of the survey.
std::string examine_this_node(std::string_view question);

// Nodes with the same finding share it, and a node whose port stands out is named.
Findings merge_reports(const std::map<std::string, NodeReport>& by_node);

}  // namespace instep::doctor
