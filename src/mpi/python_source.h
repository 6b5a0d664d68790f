#pragma once

#include <string_view>

#include "mpi/calls.h"

namespace instep::mpi {

// What a Python script's text shows. mpi4py's own module imports all of MPI, so symbols do not.
// No rule that leaves the text unread picks the same routes. To trust every script would break a
// module that connects or opens a session; to trust none would take all of mpi4py off the srun
// route.
struct PythonSource {
  Calls calls;
  bool names_mpi4py = false;
  bool is_whole = false;  // it imports nothing but mpi4py that could call MPI
  bool starts_programs = false;
};

// Under `futures_runner`, -m mpi4py.futures, a pool's workers are the other ranks.
PythonSource read_python_source(std::string_view text, bool futures_runner);

}  // namespace instep::mpi
