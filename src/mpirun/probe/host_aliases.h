#pragma once

#include <string_view>

#include "model/facts.h"

// Host lists name a job's nodes by addresses and aliases that Slurm does not know.
namespace instep::probe {

// Fills in the machine's aliases, from the resolver or else from the nodes themselves.
void find_host_aliases(Facts& facts);

// With this argument alone, instep prints a node's answer.
constexpr std::string_view addresses_argument = "--addresses-of-node";
int print_addresses_of_node(const Environment& environment);

}  // namespace instep::probe
