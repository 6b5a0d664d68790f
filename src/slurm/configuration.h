#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "model/allocation.h"
#include "model/environment.h"

namespace instep::slurm {

// Settings by their names in lower case.
using Configuration = Environment;

// Reads slurm.conf, cgroup.conf or what `scontrol show config` prints into `configuration`, and
// calls `include` where it includes a file. Its NodeName lines are kept together, under that key.
void parse_configuration(std::string_view text, Configuration& configuration,
                         const std::function<void(const std::string&)>& include = {});

// Reads a line of Key=value words.
void parse_assignments(std::string_view line, Configuration& fields);

// Fills in what Slurm's settings say of the site, whose version must be there already.
void describe_site(const Configuration& configuration, SlurmSite& site);

}  // namespace instep::slurm
