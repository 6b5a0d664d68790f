#pragma once

#include <utility>

#include "model/library.h"

// All that sets one family of MPI libraries apart. Code asks for a trait, not for a family.
namespace instep {

// Whose launcher and wire-up a library has inherited.
enum class Lineage { none, open_mpi, hydra };

struct FamilyTraits {
  Family family = Family::none;
  std::string_view title;
  Lineage lineage = Lineage::none;
  Dialect dialect = Dialect::openmpi4;  // Open MPI's also goes by its version
  Protocol protocols[2] = {};           // of a usual build, best first
  std::pair<int, int> oldest;           // the first version that others' servers can wire up

  // How its shared library is known.
  std::string_view marker;          // a symbol that it defines
  std::string_view version_symbol;  // a variable that holds its version
  std::string_view version_banner;  // a string that its version follows
  std::string_view pkg_config_name;

  // What its ranks need.
  std::string_view interface_variable = "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE";
  std::string_view pinning_switches;  // variables that turn its own pinning off, at 0
  bool loads_pmi_library = false;     // the one that I_MPI_PMI_LIBRARY names
  bool loads_all_providers = false;   // of libfabric's, each from a file of its own
  bool needs_whole_map = false;       // it does not repeat a process map's rounds

  // What its launcher does.
  // A rank that dies between MPI_Init and MPI_Finalize always ends the others. At other times:
  bool ends_at_status = false;       // so does any that fails
  bool ends_at_serial_crash = true;  // so does one that is killed, and has not used MPI
  bool requires_finalize = false;  // even if all the ranks leave without it, the launch has failed
  bool awaits_checkpoints = true;  // after it has passed a signal on, it waits without limit
  int sends_sigterm_until = 0;     // the last version that turns SIGINT and SIGHUP into SIGTERM
  bool adds_java_paths = false;
  bool sets_universe_size = true;
  bool goes_on_without_directory = false;  // where a node lacks the caller's
  bool binds_in_job = false;
  bool binds_to_shares = false;  // without a job too, each rank gets a share of the node
};

inline constexpr FamilyTraits family_rows[] = {
    {.family = Family::none,
     .title = "no MPI",
     .ends_at_status = true,
     .awaits_checkpoints = false},
    {.family = Family::openmpi,
     .title = "Open MPI",
     .lineage = Lineage::open_mpi,
     .protocols = {Protocol::pmix},
     .oldest = {3, 0},
     .marker = "ompi_mpi_init",
     .version_symbol = "ompi_version_string",
     .pkg_config_name = "ompi",
     .interface_variable = "OMPI_MCA_btl_tcp_if_include",
     .ends_at_status = true,
     .requires_finalize = true,
     .awaits_checkpoints = false,
     .sends_sigterm_until = 4,
     .adds_java_paths = true,
     .goes_on_without_directory = true,
     .binds_in_job = true},
    {.family = Family::mpich,
     .title = "MPICH",
     .lineage = Lineage::hydra,
     .dialect = Dialect::hydra,
     .protocols = {Protocol::pmi},
     .marker = "MPIR_Err_create_code",
     .version_symbol = "MPII_Version_string",
     .pkg_config_name = "mpich",
     .sets_universe_size = false},
    // Its MPII_Version_string is that of the MPICH inside.
    {.family = Family::intel,
     .title = "Intel MPI",
     .lineage = Lineage::hydra,
     .dialect = Dialect::intel,
     .protocols = {Protocol::pmi, Protocol::pmix},
     .oldest = {2019, 7},
     .marker = "I_MPI_Check_image_status",
     .version_banner = "Intel(R) MPI Library %s for Linux* OS",
     .pkg_config_name = "impi",
     .interface_variable = "I_MPI_HYDRA_IFACE",
     .pinning_switches = "I_MPI_PIN",
     .loads_pmi_library = true,
     .loads_all_providers = true,
     .needs_whole_map = true,
     .ends_at_serial_crash = false,
     .goes_on_without_directory = true,
     .binds_in_job = true,
     .binds_to_shares = true},
    // It has no symbol of its own, and is told from MPICH by a banner.
    {.family = Family::mvapich,
     .title = "MVAPICH",
     .lineage = Lineage::hydra,
     .dialect = Dialect::hydra,
     .protocols = {Protocol::pmi},
     .pkg_config_name = "mvapich",
     .pinning_switches = "MV2_ENABLE_AFFINITY MVP_ENABLE_AFFINITY",
     .sets_universe_size = false,
     .binds_in_job = true},
};

constexpr const FamilyTraits& traits_of(Family family) {
  return family_rows[static_cast<int>(family)];
}

constexpr bool is_open_mpi(Family family) { return traits_of(family).lineage == Lineage::open_mpi; }

}  // namespace instep
