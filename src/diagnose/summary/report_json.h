#pragma once

#include "diagnose/summary/summary.h"

// docs/json-reports.md is the contract.
namespace instep::diagnose {

std::string stacks_json(const std::string& job, const std::vector<LaunchStackReport>& launches);
std::string ranks_json(const std::string& job, const std::vector<LaunchStackReport>& launches);
std::string summary_json(const LaunchUsage& launch);

}  // namespace instep::diagnose
