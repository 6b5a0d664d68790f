#include "mpi/leftovers.h"

#include <charconv>
#include <cstdint>

#include "model/text.h"

namespace instep::mpi {

// MPICH, from version 5, names them by the store's 32-bit FNV-1a hash.
std::vector<std::string> shared_memory_prefixes(std::string_view store) {
  std::uint32_t hash = 2166136261U;
  for (const char byte : store) hash = (hash ^ static_cast<unsigned char>(byte)) * 16777619U;
  char digits[8];
  const std::string id(digits, std::to_chars(std::begin(digits), std::end(digits), hash, 16).ptr);
  return {"mpich_shm_" + id + "_", "mpich_vci_" + id + "_"};
}

std::vector<std::string> segments_being_set_up(std::string_view maps) {
  std::vector<std::string> names;
  for (const std::string_view line : split(maps, "\n")) {
    if (line.find(" /dev/shm/mpich_shar_tmp") != std::string_view::npos &&
        !line.ends_with(" (deleted)"))
      names.emplace_back(line.substr(line.rfind('/') + 1));
  }
  return names;
}

}  // namespace instep::mpi
