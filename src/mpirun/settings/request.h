// Gives a line its meaning, once the settings and the program's library are known.
#pragma once

#include "model/facts.h"
#include "mpirun/cli/cli.h"

namespace instep::settings {

// A line that the library's launcher is to run is not judged.
Request read_request(const cli::CommandLine& line, const Facts& facts, const cli::FileReader& read);

}  // namespace instep::settings
