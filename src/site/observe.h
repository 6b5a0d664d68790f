#pragma once

#include "model/settings.h"

// Observe mode: mpirun is the library's launcher, and a process apart records what instep would do.
namespace instep::site {

// INSTEP_MODE decides, else the site's mode and whom it excepts.
bool is_observed(const Settings& site, const Environment& environment);

// Call it before anything of this process has been changed. It returns for a line that starts
// nothing, such as a dry run. Throws Error if the launcher cannot be run.
void observe(const std::string& called_as, const std::vector<std::string>& arguments,
             const Settings& site, const Environment& environment);

}  // namespace instep::site
