#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "mpirun/plan/plan.h"
#include "mpirun/site_record.h"

// The way out: this process becomes the library's own launcher.
namespace instep::mpirun {

// Whether INSTEP_BYPASS is set, to anything but a word for no.
bool is_bypassed(const Environment& environment);

// With the arguments and the environment as they are, whatever is wrong with them or the settings.
[[noreturn]] void bypass(std::string_view called_as, const std::vector<std::string>& arguments,
                         const Environment& environment, SiteRecord& record);

// The vendor route: the same, as the plan has it.
[[noreturn]] void become_vendor(const Plan& plan, SiteRecord& record);

}  // namespace instep::mpirun
