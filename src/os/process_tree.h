#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace instep::os {

// A file in /proc/PID; empty if the process has gone.
std::string process_file(int pid, const std::string& name);

// The value of a line of /proc/PID/status, up to its first blank.
std::string_view status_value(std::string_view status, const std::string& name);

// Both are 0 if it has gone. The time is in ticks since the boot.
int parent_of(int pid);
long long start_time_of(int pid);

std::vector<int> threads_of(int pid);

// What its descriptors lead to, as in "/dev/null" and "socket:[4711]".
std::vector<std::string> open_files_of(int pid);

// Makes orphans among our descendants our children, so that they stay in reach.
void adopt_orphans();

// Parents before their children. The branches that start at `spared` are left out.
std::vector<int> descendants_of(int pid, const std::set<int>& spared = {});

// The command line of the nearest ancestor whose name is `name`.
std::optional<std::string> title_of_ancestor(std::string_view name);

// The kernel's letter, such as R or T; 0 if it has gone. A thread's id will do.
char state_of_process(int pid);

// It is on its way out, and may have closed its sockets, or has gone.
bool process_is_exiting(int pid);

// It is a slurmstepd, or another user's that /proc hides, as it does root's.
bool process_is_slurms(int pid);

// Kills the processes that were started with `assignment` in their environment.
void kill_processes_with(const std::string& assignment);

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

// From the text of /proc/PID/maps.
MemoryMap parse_memory_map(std::string_view text);
inline MemoryMap memory_map_of(int pid) { return parse_memory_map(process_file(pid, "maps")); }

// Null if nothing is mapped there.
const Mapping* mapping_at(const MemoryMap& map, std::uint64_t address);

// The number that `text` starts with, with or without "0x".
std::uint64_t hexadecimal(std::string_view text);

// Of a line such as SigCgt in /proc/PID/status. Signal N is bit N - 1.
inline std::uint64_t signal_mask(std::string_view status, const std::string& name) {
  return hexadecimal(status_value(status, name));
}

}  // namespace instep::os
