// A launch is set up for one library. These say what is wrong when the ranks load another, or do
// not join the launch.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/error.h"
#include "model/library.h"

namespace instep::mpi {

// The file of the MPI among a process's mappings, as /proc/PID/maps lists them; empty if none.
std::string_view mapped_library(std::string_view maps);

// `rank` is as in "rank 0 on n1". None unless the library is of another kin.
std::optional<std::string> remark_on_failure(std::string_view rank, std::string_view path,
                                             Family loaded, Family expected);

Error singleton_error(std::string_view rank, std::string_view path, Family loaded, Family expected);

}  // namespace instep::mpi
