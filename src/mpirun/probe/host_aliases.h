#pragma once

#include <string_view>

#include "model/facts.h"

// Host lists name a job's nodes by addresses and aliases that Slurm does not know.
namespace instep::probe {

// Gives such hosts Slurm's names, as the resolver tells them or else the nodes themselves.
void rename_aliased_hosts(Facts& facts);

// With this argument alone, instep prints a node's answer.
constexpr std::string_view addresses_argument = "--addresses-of-node";
int print_addresses_of_node(const Environment& environment);

}  // namespace instep::probe
