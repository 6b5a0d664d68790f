#pragma once

#include <string>
#include <vector>

#include "model/stacks.h"
#include "model/usage.h"

// docs/json-reports.md is the contract.
namespace instep::explain {

std::string stacks_json(const std::string& job, const std::vector<LaunchStackReport>& launches);
std::string ranks_json(const std::string& job, const std::vector<LaunchStackReport>& launches);
std::string summary_json(const LaunchUsage& launch);

}  // namespace instep::explain
