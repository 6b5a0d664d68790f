#pragma once

#include "model/allocation.h"
#include "model/settings.h"
#include "mpirun/doctor/doctor_findings.h"

namespace instep::doctor {

// All that a launch would only warn of: lines that were passed over, and plugins and arguments that
// this Slurm does not take.
Findings judge_settings(const Settings& settings, const SlurmSite& slurm,
                        const Environment& environment);

// Whether an ordinary user can read the site's file, whoever asks. A draft may lie anywhere.
Findings examine_access(const std::string& path, bool is_draft);

}  // namespace instep::doctor
