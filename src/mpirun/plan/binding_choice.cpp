#include "mpirun/plan/binding_choice.h"

#include <algorithm>

#include "binding/binding.h"
#include "model/family_traits.h"

namespace instep::plan {
namespace {

Decision choose_default_binding(const Facts& facts, const CpuUse& use, Plan& plan) {
  LaunchSpec& spec = plan.spec;
  const Family family = facts.library.family;
  const auto adopt = [&](Binding binding) {
    binding.report = spec.binding.report;
    binding.memory = spec.binding.memory;
    binding.gpus_per_rank = spec.binding.gpus_per_rank;
    binding.hwthreads_as_cpus |= spec.binding.hwthreads_as_cpus;
    spec.binding = std::move(binding);
  };
  if (plan.route == Route::direct) return {"binding", "by Slurm", "nothing of instep runs there"};
  if (use.oversubscribed) return {"binding", "none", "the ranks share CPUs"};
  if (const auto& site = facts.settings.default_binding; site.value) {
    adopt(*site.value);
    return {"binding", "the default that is set", site.origin};
  }
  if (!facts.job && spec.binding.gpus_per_rank > 0) {
    spec.binds_shares = true;
    return {"binding", "by instep", "each rank gets its own share of the CPUs, next to its GPUs"};
  }
  if (!facts.job) {
    if (is_open_mpi(family)) {
      adopt(binding::default_binding(spec.dialect, spec.layout.size(), false));
    }
    spec.binds_shares = traits_of(family).binds_to_shares;
    return {"binding", "the library's default", "as under its own launcher"};
  }
  const bool launcher_binds = traits_of(family).binds_in_job;
  if (use.is_slice && !use.width_is_named && !launcher_binds) {
    return {"binding", "to the job's CPUs",
            "nothing says how many threads a rank has, and the library's launcher binds nothing"};
  }
  spec.binds_shares = true;
  return {"binding", "by instep", "each rank gets its own share of the job's CPUs"};
}

}  // namespace

void choose_binding(const Facts& facts, const CpuUse& use, Plan& plan) {
  LaunchSpec& spec = plan.spec;
  spec.oversubscribed = use.oversubscribed;
  plan.decisions.push_back(
      spec.binding.chooses_cpus()
          ? Decision{"binding", "by instep", "the command line chooses the CPUs"}
          : choose_default_binding(facts, use, plan));
  if (const int gpus = spec.binding.gpus_per_rank; gpus > 0) {
    plan.decisions.push_back({"GPUs", std::to_string(gpus) + " for each rank",
                              "the nearest to its CPUs, shared evenly if ranks outnumber them"});
  }
  // Slurm has counted the CPUs, and may have counted each hardware thread of a core as one.
  if (facts.job && spec.binding.chooses_cpus()) spec.binding.overload_allowed = true;
}

}  // namespace instep::plan
