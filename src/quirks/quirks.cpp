// The table of quirks.
#include "quirks/quirks.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>

#include "model/facts.h"
#include "model/family_traits.h"
#include "model/text.h"

namespace instep::quirks {
namespace {

using Spec = const LaunchSpec&;

bool is_supervised(Spec spec) { return spec.shape.parent != RankParent::slurm; }

bool by_slurms_pmix(const Facts& /*facts*/, Spec spec) {
  return spec.shape.wiring == Wiring::slurm && spec.protocol == Protocol::pmix;
}

bool by_slurms_pmi2(const Facts& /*facts*/, Spec spec) {
  return spec.shape.wiring == Wiring::slurm && spec.protocol == Protocol::pmi &&
         is_supervised(spec);
}

bool relays_pmix(const Facts& /*facts*/, Spec spec) {
  return spec.shape.wiring != Wiring::agent && spec.protocol == Protocol::pmix &&
         is_supervised(spec);
}

bool by_prrte(const Facts& facts, Spec spec) {
  return spec.shape.has_vendor() && is_open_mpi(facts.library.family) &&
         facts.library.major_version >= 5;
}

long nodes_in_use(Spec spec) {
  return std::ranges::count_if(spec.layout.counts(), [](int ranks) { return ranks > 0; });
}

bool skips_nodes(const Facts& facts, Spec spec) {
  const long used = nodes_in_use(spec);
  return used > 1 && used < std::ssize(facts.job->nodes);
}

bool may_meet_other_worlds(const MpiLibrary& library) {
  return library.may_spawn || library.connects || library.insight != Insight::full;
}

constexpr Versions any_slurm{Software::slurm};
constexpr Versions any_library{Software::library};

constexpr Row table[] = {
    {Quirk::pmix_relay,
     "pmix_relay",
     {Software::pmix, {3, 1}, {7, 1}},
     relays_pmix,
     "follows each rank's connection to the PMIx server of Slurm or of Open MPI's launcher",
     "Slurm's plugin misses a rank that exits without finalizing, kills a step that aborts, and "
     "does not gather Open MPI's help messages",
     "test_an_untested_pmix_is_left_alone"},
    {Quirk::pmix_universe,
     "pmix_universe",
     {Software::pmix, {3, 1}, {6, 2}},
     [](const Facts& facts, Spec spec) {
       return by_slurms_pmix(facts, spec) && is_supervised(spec) && is_open_mpi(spec.family);
     },
     "adds the universe's size and the program's number to what pmix_relay passes to a rank",
     "Slurm's plugin gives the step's size for MPI_UNIVERSE_SIZE, and 0 for MPI_APPNUM",
     "test_the_universe_is_what_the_librarys_launcher_gives"},
    {Quirk::pmix_locality,
     "pmix_locality",
     {Software::pmix, {3, 1}, {7, 1}},
     // It takes the hash store, in which Open MPI 4's daemons misplace the ranks of other worlds.
     [](const Facts& facts, Spec spec) {
       const bool has_room =
           spec.slots > spec.layout.size() || facts.request.mapping.oversubscribe.value_or(false);
       const bool meets =
           facts.library.connects || (has_room && may_meet_other_worlds(facts.library));
       return relays_pmix(facts, spec) &&
              (!spec.shape.has_vendor() || by_prrte(facts, spec) || !meets);
     },
     "adds where the node's ranks are bound, and their program, to what pmix_relay passes to a "
     "rank",
     "a PMIx server that did not bind the ranks cannot tell them which share a socket or a cache",
     "test_ranks_know_which_share_a_socket"},
    {Quirk::pmix_hash, "pmix_hash", any_slurm,
     [](const Facts& facts, Spec spec) {
       return by_slurms_pmix(facts, spec) && !facts.environment.contains("PMIX_MCA_gds");
     },
     "sets PMIX_MCA_gds=hash, unless it is set",
     "PMIx's other stores are files in slurmd's spool, which a container cannot see",
     "test_ranks_that_cannot_see_slurmds_spool"},
    {Quirk::pmix_security, "pmix_security", any_slurm,
     [](const Facts& facts, Spec spec) {
       return by_slurms_pmix(facts, spec) && !facts.environment.contains("PMIX_MCA_psec");
     },
     "sets PMIX_MCA_psec=native, unless it is set",
     "a library's own PMIx may lack the security module that Slurm's offers first",
     "test_on_two_nodes", "https://github.com/open-mpi/ompi/issues/11557"},
    {Quirk::pmix_node_ids, "pmix_node_ids", any_slurm,
     [](const Facts& facts, Spec spec) {
       return by_slurms_pmix(facts, spec) && is_supervised(spec) &&
              facts.job->components.size() == 1 && skips_nodes(facts, spec);
     },
     "gives srun, and not the ranks, the step's nodes as SLURM_JOB_NODELIST",
     "Slurm's plugin mixes up a node's number in the job with that in the step, and hangs in "
     "MPI_Init where they differ",
     "test_a_launch_on_some_of_the_nodes_forms_its_world"},
    {Quirk::ring_fence, "ring_fence", any_slurm,
     [](const Facts& facts, Spec spec) {
       return by_slurms_pmix(facts, spec) && !facts.slurm.names_pmix_fence &&
              !facts.environment.contains("SLURM_PMIX_FENCE") &&
              !lacks_ring_fence(facts, spec, is_on(spec, Quirk::pmix_node_ids));
     },
     "sets SLURM_PMIX_FENCE=ring, unless the user or mpi.conf names a fence, or the plugin cannot "
     "use that one",
     "Slurm's tree fence can let a rank through early, which crashes its peer in MPI_Init",
     "test_a_pmix_fence_waits_for_every_rank"},
    {Quirk::pmi2_answers, "pmi2_answers", any_slurm, by_slurms_pmi2,
     "answers for Slurm's pmi2 plugin about the program's number, the universe, the process map "
     "and names",
     "Slurm's plugin lacks MPI_APPNUM, the universe and a name's status, and before 24.05 maps "
     "wrongly where a node's ranks are not together",
     "SlurmsAnswersAreMendedUnlessThatIsOff"},
    {Quirk::pmi2_line_length, "pmi2_line_length", any_slurm, by_slurms_pmi2,
     "offers ranks shorter values than Slurm's pmi2 plugin does",
     "Slurm's plugin offers longer values than the lines that it reads",
     "SlurmsAnswersAreMendedUnlessThatIsOff"},
    // The fault is in PRRTE 3.0.2 to 3.0.14, which these carry.
    {Quirk::prrte_padding,
     "prrte_padding",
     {Software::library, {5, 0}, {5, 0, 12}},
     [](const Facts& facts, Spec spec) {
       return by_prrte(facts, spec) && facts.job && may_meet_other_worlds(facts.library);
     },
     "preloads a module into Open MPI's launcher and daemons, if ranks may spawn or connect",
     "they then overrun their heap",
     "test_spawn_on_two_nodes"},
    {Quirk::prrte_model,
     "prrte_model",
     {Software::library, {5, 0}},
     [](const Facts& facts, Spec spec) {
       return by_prrte(facts, spec) && spec.programs.size() > 1;
     },
     "turns PMIx's Open MPI plugin off in Open MPI's launcher, for several programs",
     "it crashes if PMIx's settings file has an mca_* line, as Debian 13's has",
     "PrrteIsProtectedWhereItNeedsIt",
     "https://github.com/open-mpi/ompi/issues/13303"},
    {Quirk::prrte_inherit,
     "prrte_inherit",
     {Software::library, {5, 0}},
     // With it, Open MPI 6 cannot spawn on another node.
     [](const Facts& facts, Spec spec) {
       return by_prrte(facts, spec) &&
              (facts.library.major_version < 6 || (facts.job && facts.job->nodes.size() == 1));
     },
     "has Open MPI's launcher place spawned ranks as it placed the first ones",
     "PRRTE binds them, and refuses more of them than a node has cores",
     "PrrteIsProtectedWhereItNeedsIt"},
    {Quirk::mpich_segments, "mpich_segments", any_library,
     [](const Facts&, Spec spec) {
       return !is_open_mpi(spec.family) && spec.protocol == Protocol::pmi && is_supervised(spec);
     },
     "removes a failed launch's files from /dev/shm",
     "MPICH removes its files from /dev/shm only in MPI_Finalize",
     "test_a_segment_that_mpich_was_setting_up_is_removed"},
    {Quirk::uncounted_gpus, "uncounted_gpus", any_slurm,
     [](const Facts& facts, Spec spec) {
       return spec.shape.has_step &&
              std::ranges::any_of(facts.job->nodes, [](const JobNode& on) { return on.gpus > 0; });
     },
     "gives srun --gpus-per-socket=1, which names the job's GPUs with a count that steps disregard",
     "a step that repeats the job's request gets only some of a node's GPUs, and one that counts "
     "them is refused where nodes or, up to Slurm 23.02.2, types differ",
     "test_ranks_get_all_the_gpus_of_their_node"},
    {Quirk::frequency_mask, "frequency_mask", any_slurm,
     [](const Facts& facts, Spec spec) {
       const auto asks = [](const auto& argument) { return argument.value.starts_with("--cpu-f"); };
       return spec.shape.has_step && is_supervised(spec) && facts.slurm.sets_frequency_by_mask &&
              (facts.slurm.has_default_frequency ||
               facts.environment.contains("SLURM_CPU_FREQ_REQ") ||
               std::ranges::any_of(facts.settings.srun_arguments, asks));
     },
     "binds a step on whole nodes to all their CPUs, if a frequency is to be set",
     "task/affinity sets the frequency of no CPU of a whole node for a step that is unbound",
     "test_the_jobs_frequency_is_set"},
    {Quirk::step_retry, "step_retry", any_slurm,
     [](const Facts& facts, Spec spec) {
       // Slurm has the same words for memory that the user asks for and the job lacks.
       const auto asks = [](const auto& argument) { return argument.value.starts_with("--mem"); };
       return spec.shape.has_step && is_supervised(spec) &&
              std::ranges::none_of(facts.settings.srun_arguments, asks);
     },
     "tries again for two minutes if Slurm refuses a step for a reason that may pass",
     "a controller that has just started refuses steps until their nodes call",
     "test_a_restart_of_the_controller_is_ridden_out"},
    {Quirk::sleeping_srun, "sleeping_srun", any_slurm,
     [](const Facts&, Spec spec) { return spec.shape.has_step && is_supervised(spec); },
     "asks whether the job is suspended while a step is late, and starts srun anew at the resume",
     "an srun that begins during a suspension sleeps on for minutes",
     "test_a_launch_begun_during_a_suspension_goes_on_at_the_resume"},
    {Quirk::dead_ends, "dead_ends", any_library,
     [](const Facts&, Spec spec) {
       return spec.shape.has_vendor() ||
              std::ssize(spec.layout.ranks_on(spec.layout.node_of(0))) < spec.layout.size();
     },
     "keeps each node's interfaces that lead to no other node from the library, unless the user or "
     "the site has chosen its interfaces",
     "a library offers its peers a container bridge's address, and they hang",
     "test_every_library_runs", "https://github.com/openucx/ucx/issues/9383"},
};

}  // namespace

std::span<const Row> rows() { return table; }

Version version_of(std::string_view text) {
  Version version{};
  const auto parts = split(text, ".");
  for (std::size_t i = 0; i < std::min(parts.size(), version.size()); ++i)
    std::from_chars(parts[i].data(), parts[i].data() + parts[i].size(), version[i]);
  return version;
}

bool covers(Quirk quirk, const Version& version) {
  const Versions& versions = table[static_cast<int>(quirk)].versions;
  if (versions.end == Version{}) return version == Version{} || version >= versions.first;
  return version != Version{} && version >= versions.first && version < versions.end;
}

std::string describe(const Versions& versions) {
  const bool is_slurm = versions.software == Software::slurm;
  const auto bound = [&](std::string_view words, const Version& version) -> std::string {
    if (version == Version{}) return {};
    return fmt::format(" {} {}.{:0{}}{}", words, version[0], version[1], is_slurm ? 2 : 1,
                       version[2] == 0 ? "" : "." + std::to_string(version[2]));
  };
  const std::string range = bound("from", versions.first) + bound("before", versions.end);
  constexpr const char* names[] = {"Slurm", "the library", "PMIx"};
  return names[static_cast<int>(versions.software)] + (range.empty() ? " in any version" : range);
}

bool lacks_ring_fence(const Facts& facts, const LaunchSpec& spec, bool mends_node_ids) {
  const auto asked = lookup(facts.environment, "SLURM_PMIX_DIRECT_CONN");
  const std::string word = boost::to_lower_copy(std::string(asked.value_or("")));
  if (asked ? word == "0" || word == "false" || word == "no" : !facts.slurm.pmix_connects_directly)
    return true;
  // In a ring of two, both call at once, which hangs them if the plugin has mixed up their numbers.
  return nodes_in_use(spec) == 2 &&
         (facts.slurm.may_reorder_steps || (skips_nodes(facts, spec) && !mends_node_ids));
}

bool is_needed(const Row& row, const Facts& facts, const LaunchSpec& spec) {
  if (!row.concerns(facts, spec)) return false;
  const auto& [year, month, micro] = facts.slurm.version;
  return row.versions.software == Software::pmix ||
         covers(row.quirk, row.versions.software == Software::slurm
                               ? Version{year, month, micro}
                               : version_of(facts.library.version));
}

}  // namespace instep::quirks
