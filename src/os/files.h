#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/environment.h"

namespace instep::os {

// A whole file or pipe. None if it does not exist; an Error if it is unreadable or past the limit.
std::optional<std::string> read_file(const std::string& path);

// The same, for a file that only adds to what we know: none whatever the trouble.
std::optional<std::string> try_read_file(const std::string& path);

// As much of it as the kernel reads of a script's #! line; empty if it cannot be read.
std::string first_line_of(const std::string& path);

// The names in a directory; empty if it cannot be listed.
std::vector<std::string> list_directory(const std::string& path);

bool is_executable_file(const std::string& path);

// The directories of PATH in order, with an empty entry as ".".
std::vector<std::string> path_directories(const Environment& environment);

// The first executable `name` on PATH.
std::optional<std::string> find_on_path(const std::string& name, const Environment& environment);

}  // namespace instep::os
