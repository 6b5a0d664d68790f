#include "mpirun/plan/hand_over.h"

#include "model/text.h"
#include "mpirun/plan/environment.h"

namespace instep::plan {

Plan hand_over(const Facts& facts, const std::string& reason) {
  if (!facts.vendor_launcher)
    throw Error(reason + ", and that launcher was not found", "load the MPI's module");
  const ForLauncher& line = facts.request.for_launcher;
  Plan plan{.route = Route::vendor, .vendor = Command{line.arguments}};
  plan.vendor->argv.insert(plan.vendor->argv.begin(), *facts.vendor_launcher);
  plan.decisions = {{"library", std::string(name_of(facts.library.family)), facts.library.evidence},
                    {"route", "vendor", reason}};
  if (facts.settings.route.value != Route::vendor)
    plan.warnings.push_back(reason + ", so " + quote(*facts.vendor_launcher) +
                            " runs this line without instep");
  if (!line.lost_options.empty())
    plan.warnings.push_back("the library's launcher runs this line without " +
                            quote(line.lost_options));
  clean_environment(facts, plan);
  return plan;
}

}  // namespace instep::plan
