// The doctor's look at the nodes of a job, through a side step.
#pragma once

#include "mpirun/doctor/doctor_findings.h"

namespace instep::doctor {

// Each of `programs` has an absolute directory. Throws Error.
Findings survey_nodes(const Facts& facts, const std::vector<Segment>& programs);

// Its part on each node, which answers a question of the survey.
std::string examine_this_node(std::string_view question);

}  // namespace instep::doctor
