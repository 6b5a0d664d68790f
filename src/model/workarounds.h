#pragma once

#include <string_view>

#include "model/settings.h"

// Each thing that instep does only because of a fault in other software.
namespace instep {

enum class Workaround {
  pmix_relay,
  pmix_universe,
  ring_fence,
  pmix_security,
  prrte_padding,
  prrte_model,
  mpich_segments,
};

struct WorkaroundRow {
  Workaround workaround;
  std::string_view name;  // as the settings take it
  std::string_view action;
  std::string_view fault;
  std::string_view versions;  // those in which the fault was seen
  std::string_view report;    // upstream's; empty: none is known
};

inline constexpr WorkaroundRow workaround_rows[] = {
    {Workaround::pmix_relay, "pmix_relay", "relays between each rank and Slurm's PMIx plugin",
     "the plugin misses a rank that exits without finalizing, and kills a step that aborts",
     "Slurm 22.05", ""},
    {Workaround::pmix_universe, "pmix_universe",
     "mends the universe's size in that relay, and has the ranks use PMIx's hash store for it",
     "the plugin gives Open MPI the step's size for MPI_UNIVERSE_SIZE", "Slurm 22.05", ""},
    {Workaround::ring_fence, "ring_fence",
     "sets SLURM_PMIX_FENCE=ring, unless the user or mpi.conf names a fence",
     "Slurm's tree fence can let a rank through early, which crashes its peer in MPI_Init",
     "Slurm 22.05", ""},
    {Workaround::pmix_security, "pmix_security", "sets PMIX_MCA_psec=native, unless it is set",
     "a library's own PMIx may lack the security module that Slurm's offers first",
     "Open MPI 5.0 under Slurm 22.05", "https://github.com/open-mpi/ompi/issues/11557"},
    {Workaround::prrte_padding, "prrte_padding",
     "preloads a module into Open MPI's launcher and daemons",
     "they overrun their heap when ranks spawn or connect", "Open MPI 5.0 with PRRTE 3.0", ""},
    {Workaround::prrte_model, "prrte_model",
     "turns PMIx's Open MPI plugin off in the launcher, for several programs",
     "it crashes if PMIx's settings file has an mca_* line", "Open MPI 5.0 on Debian 13",
     "https://github.com/open-mpi/ompi/issues/13303"},
    {Workaround::mpich_segments, "mpich_segments", "removes a failed launch's files from /dev/shm",
     "MPICH removes them only in MPI_Finalize", "MPICH 4.0 and 5.0", ""},
};

constexpr const WorkaroundRow& row_of(Workaround workaround) {
  return workaround_rows[static_cast<int>(workaround)];
}

inline bool is_on(const Settings& settings, Workaround workaround) {
  const auto found = settings.workarounds.find(row_of(workaround).name);
  return found == settings.workarounds.end() || found->second.value;
}

}  // namespace instep
