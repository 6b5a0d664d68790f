#include "mpirun/plan/workarounds.h"

#include "model/family_traits.h"

namespace instep::plan {
namespace {

bool needs(Workaround workaround, const Facts& facts, const Plan& plan) {
  const MpiLibrary& library = facts.library;
  const bool through_slurms_pmix = !plan.plugin.empty() && plan.spec.protocol == Protocol::pmix;
  const bool through_prrte =
      plan.route == Route::vendor && is_open_mpi(library.family) && library.major_version >= 5;
  switch (workaround) {
    case Workaround::pmix_relay:
      return through_slurms_pmix && plan.route == Route::srun;
    case Workaround::pmix_universe:
      return uses(Workaround::pmix_relay, facts, plan) && is_open_mpi(library.family) &&
             plan.spec.universe_size != plan.spec.layout.size();
    case Workaround::ring_fence:
      return through_slurms_pmix && !facts.slurm.names_pmix_fence &&
             !facts.environment.contains("SLURM_PMIX_FENCE");
    case Workaround::pmix_security:
      return through_slurms_pmix && !facts.environment.contains("PMIX_MCA_psec");
    case Workaround::prrte_padding:
      return through_prrte && library.major_version == 5 && facts.job;
    case Workaround::prrte_model:
      return through_prrte && plan.spec.programs.size() > 1;
    case Workaround::mpich_segments:
      return traits_of(library.family).dialect == Dialect::hydra && plan.route != Route::direct;
  }
  return false;
}

}  // namespace

bool uses(Workaround workaround, const Facts& facts, const Plan& plan) {
  return needs(workaround, facts, plan) && is_on(facts.settings, workaround);
}

void choose_workarounds(const Facts& facts, Plan& plan) {
  const Settings& settings = facts.settings;
  plan.spec.relays_pmix = plan.route != Route::srun || is_on(settings, Workaround::pmix_relay);
  plan.spec.mends_universe = uses(Workaround::pmix_universe, facts, plan);
  plan.spec.removes_segments = is_on(settings, Workaround::mpich_segments);
  for (const WorkaroundRow& row : workaround_rows) {
    if (!needs(row.workaround, facts, plan)) continue;
    const std::string name(row.name);
    plan.decisions.push_back(
        is_on(settings, row.workaround)
            ? Decision{"workaround", name, std::string(row.fault)}
            : Decision{"workaround", name + " is off", settings.workarounds.at(name).origin});
  }
}

}  // namespace instep::plan
