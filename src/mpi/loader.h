#pragma once

#include <string>
#include <string_view>
#include <vector>

// The dynamic loader's formats.
namespace instep::mpi {

// The directories of an RPATH, a RUNPATH or LD_LIBRARY_PATH, for a file in the directory `origin`.
std::vector<std::string> search_directories(std::string_view list, std::string_view origin);

// The files that the bytes of ld.so.cache give for `soname`, of any architecture, in its order.
std::vector<std::string> cached_paths(std::string_view cache, std::string_view soname);

}  // namespace instep::mpi
