#pragma once

#include "model/environment.h"
#include "model/library.h"

namespace instep::probe {

// `path` with links resolved; as it is if that fails.
std::string real_path(const std::string& path);

// `path` as seen from `directory`, which may be empty for our own.
std::string path_from(const std::string& directory, const std::string& path);

// What the dynamic loader would make of a program or a library.
struct Linked {
  std::optional<MpiLibrary> library;
  bool is_inert = false;           // it can neither call MPI, nor load or run anything that might
  std::vector<std::string> files;  // of the libraries that were followed
  std::vector<std::string> search_path;  // for its own libraries, before the system's folders
  std::vector<std::string> missing;      // needed, and not found
  std::string missing_version;  // the first that a library lacks, as a sentence; only in full depth
};

enum class Depth {
  to_mpi,      // pass over system libraries, and what the MPI itself needs
  to_wire_up,  // the same, but on to the MPI's library of PMI or PMIx
  everything,  // for a full list of what is missing
};

// Follows the file's dependencies as ld.so would in `directory`, without running anything. None if
// it is not an ELF file.
std::optional<Linked> follow_links(const std::string& path, const std::string& directory,
                                   const Environment& environment, Depth depth = Depth::to_mpi);

// The first MPI under one of the usual names in `directories`, and then where ld.so looks last.
// Family::openmpi keeps to Open MPI, and Family::mpich to the others.
std::optional<MpiLibrary> find_unlinked_library(const std::vector<std::string>& directories,
                                                bool system_too, Family family);

// Whether ld.so finds a library of this name with no search path.
bool is_system_library(std::string_view name);

// The MPI that this shared library is, if it is one.
std::optional<MpiLibrary> identify_library(const std::string& path);

}  // namespace instep::probe
