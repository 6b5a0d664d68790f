#pragma once

#include "model/settings.h"
#include "site/record.h"

// The way out: this process becomes the library's own launcher.
namespace instep::site {

// The next program of this name on PATH that is neither instep nor a wrapper that led here.
std::optional<std::string> next_on_path(const std::string& name, const Environment& environment);

// Whether instep has handed this launch over before, and so has recorded it.
bool has_come_back();

// `argv` begins with the name that the launcher is to know itself by.
[[noreturn]] void become_launcher(const std::string& path, std::vector<std::string> argv);

// Whether INSTEP_BYPASS is set, to anything but a word for no.
bool is_bypassed(const Environment& environment);

// With the arguments and the environment as they are, whatever is wrong with them or the settings.
[[noreturn]] void bypass(std::string_view called_as, const std::vector<std::string>& arguments,
                         const Environment& environment, SiteRecord& record);

// The vendor route: the same, as the plan has it.
[[noreturn]] void become_vendor(const Plan& plan, SiteRecord& record);

// Observe mode: mpirun is the library's launcher, and a process apart records what instep would do.
// INSTEP_MODE decides, else the site's mode and whom it excepts.
bool is_observed(const Settings& site, const Environment& environment);

// Call it before anything of this process has been changed. It returns for a line that starts
// nothing, such as a dry run. Throws Error if the launcher cannot be run.
void observe(const std::string& called_as, const std::vector<std::string>& arguments,
             const Settings& site, const Environment& environment);

}  // namespace instep::site
