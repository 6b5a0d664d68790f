#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace instep {

enum class Family { none, openmpi, mpich, intel, mvapich };

// How ranks find each other. Slurm's pmi2 plugin and instep's own server speak PMI-1 and PMI-2.
enum class Protocol { none, pmix, pmi };

// Whose meaning the spellings take that launchers disagree on.
enum class Dialect { openmpi4, openmpi5, hydra, intel, rsh };

// How much of what the programs will call could be seen beforehand.
enum class Insight {
  full,         // the flags in MpiLibrary are the whole truth
  interpreted,  // Python, R or Julia with an MPI, and code that we cannot read
  opaque,       // a script or a container, whose MPI program is not among its arguments
};

struct MpiLibrary {
  Family family = Family::none;
  int major_version = 0;            // 0: unknown
  std::string version;              // "4.1.4"; empty: unknown
  std::vector<Protocol> protocols;  // those that it can speak, best first
  bool may_spawn = false;           // the program refers to MPI_Comm_spawn or its kin
  bool in_program = false;  // found in the program, rather than taken from PATH or an option
  std::string path;         // the shared object; empty: unknown
  std::string evidence;     // how it was found, for --explain

  bool connects = false;       // it refers to MPI_Comm_accept, MPI_Publish_name or their kin
  bool uses_sessions = false;  // it refers to MPI_Session_init
  Insight insight = Insight::full;
  bool is_guess = false;  // the ranks may turn out to load another
  bool is_crays = false;  // Cray's MPICH, which speaks only to Cray's own plugin
  // Where the program loads a second MPI too: each, with the file that needs it. Else empty.
  std::string clash;
};

// The spelling that --library takes.
constexpr std::string_view name_of(Family family) {
  constexpr std::string_view names[] = {"none", "openmpi", "mpich", "intel", "mvapich"};
  return names[static_cast<int>(family)];
}

}  // namespace instep
