#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "mpirun/cli/cli.h"
#include "mpirun/site_record.h"

// The way out: this process becomes the library's own launcher.
namespace instep::mpirun {

// Whether INSTEP_BYPASS is set, to anything but a word for no.
bool is_bypassed(const Environment& environment);

// With the arguments and the environment as they are, whatever is wrong with them or the settings.
[[noreturn]] void bypass(std::string_view called_as, const std::vector<std::string>& arguments,
                         const Environment& environment, SiteRecord& record);

// For a line that has an option which instep cannot honour. Returns only from a dry run.
int bypass_for_option(const cli::CommandLine& line, const cli::NeedsBypass& need,
                      const Environment& environment, SiteRecord& record);

}  // namespace instep::mpirun
