#include "mpi/workarounds.h"

#include "model/facts.h"

namespace instep::workarounds {
namespace {

using Spec = const LaunchSpec&;

bool is_supervised(Spec spec) { return spec.agent_start != AgentStart::never; }

bool by_slurms_pmix(const Facts& /*facts*/, Spec spec) {
  return ranks_are_tasks(spec.agent_start) && spec.protocol == Protocol::pmix;
}

bool by_slurms_pmi2(const Facts& /*facts*/, Spec spec) {
  return ranks_are_tasks(spec.agent_start) && spec.protocol == Protocol::pmi && is_supervised(spec);
}

long nodes_in_use(Spec spec) {
  return std::ranges::count_if(spec.layout.counts(), [](int ranks) { return ranks > 0; });
}

bool skips_nodes(const Facts& facts, Spec spec) {
  const long used = nodes_in_use(spec);
  return used > 1 && used < std::ssize(facts.job->nodes);
}

// Whether Slurm's PMIx plugin must be left to its tree fence in this launch.
bool lacks_ring_fence(const Facts& facts, Spec spec) {
  const auto asked = to_bool(value_of(facts.environment, "SLURM_PMIX_DIRECT_CONN"));
  if (!asked.value_or(facts.slurm.pmix_connects_directly)) return true;
  // In a ring of two, both call at once, which hangs them if the plugin has mixed up their numbers.
  return nodes_in_use(spec) == 2 &&
         (facts.slurm.may_reorder_steps ||
          (skips_nodes(facts, spec) && !is_on(spec, Workaround::pmix_node_ids)));
}

constexpr Row table[] = {
    {Workaround::pmix_security, "pmix_security",
     [](const Facts& facts, Spec spec) {
       const PmixLibrary& pmix = facts.library.pmix;
       return by_slurms_pmix(facts, spec) && !facts.environment.contains("PMIX_MCA_psec") &&
              !pmix.path.empty() && !pmix.has_munge && !pmix.names_security;
     },
     "sets PMIX_MCA_psec=native for a library whose own PMIx was built without munge",
     "Slurm's plugin offers munge first, and each rank then warns that it lacks it",
     "https://github.com/open-mpi/ompi/issues/11557"},
    {Workaround::pmix3_packing, "pmix3_packing",
     [](const Facts& facts, Spec spec) {
       return !ranks_are_tasks(spec.agent_start) && facts.library.pmix.is_version_3;
     },
     "has its PMIx server use the format of PMIx 3, for a library that was built with that version",
     "a later libpmix answers in its own format when it has fetched data from another node, which "
     "breaks a spawn there"},
    {Workaround::pmix_node_ids, "pmix_node_ids",
     [](const Facts& facts, Spec spec) {
       return by_slurms_pmix(facts, spec) && is_supervised(spec) &&
              facts.job->components.size() == 1 && skips_nodes(facts, spec);
     },
     "sets SLURM_JOB_NODELIST to the step's nodes for srun, but not for the ranks",
     "Slurm's plugin mixes up a node's number in the job with that in the step, and hangs in "
     "MPI_Init where they differ"},
    {Workaround::ring_fence, "ring_fence",
     [](const Facts& facts, Spec spec) {
       return by_slurms_pmix(facts, spec) && !facts.slurm.names_pmix_fence &&
              !facts.environment.contains("SLURM_PMIX_FENCE") && !lacks_ring_fence(facts, spec);
     },
     "sets SLURM_PMIX_FENCE=ring, unless the user or mpi.conf names a fence, or the plugin cannot "
     "use that one",
     "Slurm's tree fence can let a rank through early, which crashes its peer in MPI_Init"},
    {Workaround::pmi2_answers, "pmi2_answers", by_slurms_pmi2,
     "answers some of the ranks' questions in place of Slurm's pmi2 plugin",
     "that plugin does not know MPI_APPNUM, the size of the universe or whether a name was found, "
     "and before Slurm 24.05 its process map is wrong if a node's ranks are not consecutive"},
    {Workaround::pmi2_line_length, "pmi2_line_length", by_slurms_pmi2,
     "tells the ranks to keep their PMI values short",
     "Slurm's pmi2 plugin allows longer values than it can read"},
    {Workaround::mpich_segments, "mpich_segments",
     [](const Facts&, Spec spec) {
       return offers(spec.protocol, Protocol::pmi) && is_supervised(spec);
     },
     "removes a failed launch's files from /dev/shm",
     "MPICH removes its files from /dev/shm only in MPI_Finalize"},
    {Workaround::uncounted_gpus, "uncounted_gpus",
     [](const Facts& facts, Spec spec) {
       return has_step(spec.agent_start) &&
              std::ranges::any_of(facts.job->nodes, [](const JobNode& on) { return on.gpus > 0; });
     },
     "gives srun --gpus-per-socket=1, which gets the step all the job's GPUs whatever their number",
     "a step that repeats the job's request gets only some of a node's GPUs, and a step that names "
     "their number is refused if the nodes differ, or up to Slurm 23.02.2 if the GPUs do"},
    {Workaround::frequency_mask, "frequency_mask",
     [](const Facts& facts, Spec spec) {
       const auto asks = [](const auto& argument) { return argument.value.starts_with("--cpu-f"); };
       return has_step(spec.agent_start) && is_supervised(spec) &&
              facts.slurm.sets_frequency_by_mask &&
              (facts.slurm.has_default_frequency ||
               facts.environment.contains("SLURM_CPU_FREQ_REQ") ||
               std::ranges::any_of(facts.settings.srun_arguments, asks));
     },
     "binds a step on whole nodes to all their CPUs, if a frequency is to be set",
     "task/affinity does not set the frequency for an unbound step on a whole node"},
    {Workaround::step_retry, "step_retry",
     [](const Facts& facts, Spec spec) {
       // Slurm has the same words for memory that the user asks for and the job lacks.
       const auto asks = [](const auto& argument) { return argument.value.starts_with("--mem"); };
       return has_step(spec.agent_start) && is_supervised(spec) &&
              std::ranges::none_of(facts.settings.srun_arguments, asks);
     },
     "tries again for two minutes if Slurm refuses a step for a reason that may pass",
     "a controller that has just started refuses steps until their nodes have registered"},
    {Workaround::sleeping_srun, "sleeping_srun",
     [](const Facts&, Spec spec) { return has_step(spec.agent_start) && is_supervised(spec); },
     "starts srun again when a job is resumed, if the step had not begun before",
     "an srun that begins during a suspension sleeps on for minutes"},
    {Workaround::srun_sigterm, "srun_sigterm",
     [](const Facts& facts, Spec spec) {
       return has_step(spec.agent_start) && is_supervised(spec) &&
              facts.slurm.tracker == "linuxproc" && facts.job->inside_step;
     },
     "keeps srun from hearing signals while the ranks run, if mpirun is itself in a step and the "
     "tracker is proctrack/linuxproc",
     "that tracker sends a step's signals to srun too, which kills the ranks at SIGTERM, before "
     "they can write a checkpoint"},
    {Workaround::dead_ends, "dead_ends",
     [](const Facts& facts, Spec spec) {
       return is_supervised(spec) && nodes_in_use(spec) > 1 && !facts.library.is_wrapped;
     },
     "keeps the library away from an interface if two nodes have the same address on it, unless a "
     "wrapper starts the program, or the user or the site has chosen interfaces",
     "ranks hang when the library gives its peers the address of a container bridge",
     "https://github.com/openucx/ucx/issues/9383"},
};

}  // namespace

std::span<const Row> rows() { return table; }

}  // namespace instep::workarounds
