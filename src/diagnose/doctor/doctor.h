#pragma once

#include "diagnose/doctor/findings.h"
#include "mpirun/cli/cli.h"
#include "mpirun/probe/node_survey.h"

namespace instep::doctor {

// --doctor: prints what would keep an MPI job from starting. Returns 1 if it found a fault, else 0.
// It reads the settings and probes the job itself, since a failure there is one of its findings.
int examine(const cli::CommandLine& line, const std::string& site_file,
            const Environment& environment);

// Of the nodes that have answered the survey so far.
Findings survey_reach(probe::NodeSurvey& survey);

// Its part on each node.
std::string try_reach_here(std::string_view question);

// All that a launch would only warn of: lines that were passed over, and plugins and arguments that
// this Slurm does not take.
Findings judge_settings(const Settings& settings, const SlurmSite& slurm,
                        const Environment& environment);

// Whether an ordinary user can read the site's file, whoever asks. A draft may lie anywhere.
Findings examine_access(const std::string& path, bool is_draft);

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
