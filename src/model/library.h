#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace instep {

enum class Family { none, openmpi, mpich, intel, mvapich };

// How ranks find each other. Slurm's pmi2 plugin and instep's own server speak PMI-1 and PMI-2.
enum class Protocol { none, pmix, pmi, both };

constexpr bool offers(Protocol offered, Protocol wanted) {
  return offered == wanted || offered == Protocol::both;
}

// Whose meaning the spellings take that launchers disagree on.
enum class Dialect { openmpi4, openmpi5, hydra, intel, rsh };

constexpr bool is_open_mpi(Dialect dialect) { return dialect <= Dialect::openmpi5; }

// The libpmix that an MPI library loads.
struct PmixLibrary {
  std::string path;           // empty: none was found as a shared object
  bool can_serve = false;     // it has all that instep's server calls
  bool is_version_3 = false;  // or older
  bool has_munge = false;
  bool names_security = false;  // one of its settings files chooses a security module
};

// What an MPI library can reach a network through.
struct NetworkLibraries {
  bool has_ucx = false;
  bool has_psm3 = false;  // in its libfabric
};

struct MpiLibrary {
  Family family = Family::none;
  int major_version = 0;            // 0: unknown
  std::string version;              // "4.1.4"; empty: unknown
  std::vector<Protocol> protocols;  // those that it can speak, best first
  bool may_spawn = false;   // the program refers to MPI_Comm_spawn; only the JSON plan says so
  bool in_program = false;  // found in the program, rather than taken from PATH or an option
  std::string path;         // the shared object; empty: unknown
  std::string real_path;    // with its links followed
  std::string evidence;     // how it was found, for --explain

  bool is_guess = false;    // the ranks may turn out to load another
  bool is_unused = false;   // the programs link no MPI, and cannot load one or start a program
  bool is_wrapped = false;  // another program runs first, and may choose settings for the library
  bool is_seen = false;     // every program loads it, and no wrapper sets variables first
  bool links_slurms_pmi = false;
  NetworkLibraries network_libraries;
  PmixLibrary pmix;
  std::vector<std::string> search_path;  // where it looks for its own libraries
  bool is_crays = false;                 // Cray's MPICH, which speaks only to Cray's own plugin
  // Where the program loads a second MPI too: each, with the file that needs it. Else empty.
  std::string clash;
};

// The spelling that --library takes.
constexpr std::string_view name_of(Family family) {
  constexpr std::string_view names[] = {"none", "openmpi", "mpich", "intel", "mvapich"};
  return names[static_cast<int>(family)];
}

// Of a program or a shared library.
struct Symbol {
  std::string_view name;
  bool defined = false;
  std::string_view bytes;  // a variable's initial value
};

}  // namespace instep
