#include "mpirun/plan/workarounds.h"

namespace instep::plan {

void choose_workarounds(const Facts& facts, Plan& plan) {
  const auto& switches = facts.settings.workarounds;
  for (const quirks::Row& row : quirks::rows()) {
    if (!row.is_needed(facts, plan.spec)) continue;
    const std::string name(row.name);
    if (const auto set = switches.find(name); set != switches.end() && !set->second.value) {
      plan.decisions.push_back({"workaround", name + " is off", set->second.origin});
    } else {
      plan.spec.quirks |= quirks::bit_of(row.quirk);
      plan.decisions.push_back({"workaround", name, std::string(row.fault)});
    }
  }
}

}  // namespace instep::plan
