#pragma once

#include "model/environment.h"
#include "mpirun/cli/cli.h"

namespace instep::doctor {

// --doctor: prints what would keep an MPI job from starting. Returns 1 if it found a fault, else 0.
// It reads the settings and probes the job itself, since a failure there is one of its findings.
int examine(const cli::CommandLine& line, const std::string& site_file,
            const Environment& environment);

}  // namespace instep::doctor
