#pragma once

#include <optional>

#include "model/library.h"

// How the MPI libraries are told apart. Sonames are not enough: MPICH and Intel MPI share one, as
// do Open MPI 4 and 5.
namespace instep::mpi {

// What a shared library, or a program with its MPI linked in, shows of itself.
struct Binary {
  std::vector<std::string_view> needed;
  std::vector<Symbol> symbols;  // at least those that identifies_library()
  std::string_view constants;   // read-only data; searched only where symbols leave a doubt
};

// Whether identify() would care about this symbol.
bool identifies_library(std::string_view symbol);

// The family, version and protocols of the MPI that `binary` holds, if it holds one.
std::optional<MpiLibrary> identify(const Binary& binary);

// Whether this file is Cray's MPICH, which shows its kind by its name or its place.
bool is_crays(std::string_view path);

// Why neither Slurm's plugins nor instep can wire this version up; empty if they can.
std::string why_too_old(const MpiLibrary& library);

// A family as it is usually built, for when its library is not at hand.
MpiLibrary typical(Family family);

void set_version(MpiLibrary& library, std::string_view version);

// The Version field of a pkg-config file; empty if it has none.
std::string_view pkg_config_version(std::string_view text);

// Whether code that was built for one can call the other, as with MPICH and Intel MPI.
bool can_mix(const MpiLibrary& first, const MpiLibrary& second);

// What a needed library's name says about it.
enum class Role {
  system,   // never leads to an MPI, and is not opened
  wire_up,  // a library of PMI, PMIx or a network, or the part of an MPI that links one
  mpi,      // may be an MPI, or one of its language bindings, which import all of MPI
  other,
};
Role role_of(std::string_view soname);

// Whether a program that needs only such libraries, and imports no symbol that starts_other_code(),
// can never come to call MPI.
bool is_plain_runtime(std::string_view soname);
bool starts_other_code(std::string_view symbol);

// In any language's spelling.
bool is_spawn_call(std::string_view symbol);

// The file names that MPI libraries go by, for where nothing names one. Family::none: any.
std::vector<std::string_view> library_names(Family family);

// "Open MPI 4.1.4", "MPICH".
std::string title_of(const MpiLibrary& library);

}  // namespace instep::mpi
