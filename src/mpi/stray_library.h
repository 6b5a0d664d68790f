#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/library.h"

// A launch is set up for one library. Where that was a guess, what the ranks load is checked.
namespace instep::mpi {

// The file of the MPI among a process's mappings, as /proc/PID/maps lists them; empty if none.
std::string_view mapped_library(std::string_view maps);

// What a node has seen of its ranks.
struct Sighting {
  std::string path;
  Family loaded = Family::none;
  std::string rank;        // "rank 0 on n1"
  bool joined = false;     // one of them reached the launch's wire-up
  bool would_see = false;  // had one done so
  bool ended = false;
  bool failed = false;
};

// What to tell the user, if anything. It may be a program that never calls MPI_Init.
std::optional<std::string> remark_on(const Sighting& sighting, Family expected, int ranks);

}  // namespace instep::mpi
