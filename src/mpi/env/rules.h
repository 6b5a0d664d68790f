#pragma once

#include <span>

#include "model/settings.h"

namespace instep::env {

// A built-in rule. The first that matches a variable and applies to the launch decides.
struct Rule {
  enum class Action {
    strip,
    hide,  // from srun; the ranks get it back
  };
  enum class When {
    always,
    through_srun,
    not_vendor,
    not_slurm_pmi2,  // the ranks do not talk to Slurm's pmi2 plugin
  };
  std::string_view pattern;  // names with spaces between; each may end in *
  Action action;
  When when;
  std::string_view reason;
};

std::span<const Rule> rules();

// What the rules depend on.
struct Launch {
  Route route = Route::srun;
  Protocol protocol = Protocol::none;
  bool through_srun = false;
};

bool matches(std::string_view pattern, std::string_view name);

// The changes that the rules make to `environment`, the extra ones overriding the built-in ones.
std::vector<EnvironmentChange> clean(const Environment& environment, const Launch& launch,
                                     const std::vector<ExtraRule>& extra);

// A variable that is right for one node must not follow a rank's environment to another, as it
// would through sbatch or a spawn. So each has a note beside it, by which a later launch undoes it.
void set_for_this_node(Environment& environment, const std::string& name, const std::string& value);

// What puts the variables back as they were. One that has been changed since then is left so.
std::vector<Variable> undoing_of_node_variables(const Environment& environment);

}  // namespace instep::env
