// A process's mappings, as /proc/PID/maps lists them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace instep::os {

struct Mapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  bool is_writable = false;
  bool is_code = false;
  std::uint64_t offset = 0;  // in the file
  std::string name;          // a file's path, a word such as "[stack]", or empty
  bool is_deleted = false;
  std::string line;  // all of it, as libdw reads it
};

using MemoryMap = std::vector<Mapping>;  // by ascending address

// Empty if the process has gone.
MemoryMap memory_map_of(int pid);

// Null if nothing is mapped there.
const Mapping* mapping_at(const MemoryMap& map, std::uint64_t address);

// The number that `text` starts with, with or without "0x".
std::uint64_t hexadecimal(std::string_view text);

}  // namespace instep::os
