// Whether each of a job's nodes can call the others, at any port, as an MPI library would.
#pragma once

#include "mpirun/doctor/doctor_findings.h"
#include "mpirun/probe/node_survey.h"

namespace instep::doctor {

// Of the nodes that have answered the survey so far.
Findings survey_reach(probe::NodeSurvey& survey);

// Its part on each node.
std::string try_reach_here(std::string_view question);

}  // namespace instep::doctor
