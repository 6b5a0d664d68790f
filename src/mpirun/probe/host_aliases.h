#pragma once

#include <string_view>

#include "model/facts.h"

// Host lists name a job's nodes by addresses and aliases that Slurm does not know.
namespace instep::probe {

// Fills in the machine's aliases, from the resolver or else from the nodes themselves.
void find_host_aliases(Facts& facts);

// A node's answer to that survey.
std::string addresses_here(std::string_view question);

}  // namespace instep::probe
