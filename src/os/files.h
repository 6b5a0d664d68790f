#pragma once

#include "model/environment.h"

namespace instep::os {

// A whole file or pipe. None if it does not exist; an Error if it is unreadable or past the limit.
std::optional<std::string> read_file(const std::string& path);

// The same, for a file that only adds to what we know: none whatever the trouble.
std::optional<std::string> try_read_file(const std::string& path);

// The same, but empty then.
inline std::string text_of_file(const std::string& path) {
  return try_read_file(path).value_or("");
}

// As much of it as the kernel reads of a script's #! line; empty if it cannot be read.
std::string first_line_of(const std::string& path);

// The names in a directory; empty if it cannot be listed.
std::vector<std::string> list_directory(const std::string& path);

// Those that are numbers, as of processes and descriptors in /proc.
std::vector<int> list_numbers(const std::string& path);

bool is_executable_file(const std::string& path);

// The directories of PATH in order, with an empty entry as ".".
std::vector<std::string> path_directories(const Environment& environment);

// The first executable `name` on PATH.
std::optional<std::string> find_on_path(const std::string& name, const Environment& environment);

// A new directory that only its owner can enter, in memory where the node allows.
std::string make_private_directory(const std::string& prefix);

// Removes our files and directories in /dev/shm whose names start with one of `prefixes`.
void remove_shared_memory(const std::vector<std::string>& prefixes);

}  // namespace instep::os
