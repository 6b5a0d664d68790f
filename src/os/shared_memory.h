#pragma once

#include <string>
#include <vector>

namespace instep::os {

// A new directory that only its owner can enter, in memory where the node allows.
std::string make_private_directory(const std::string& prefix);

// Removes our files and directories in /dev/shm whose names start with one of `prefixes`.
void remove_shared_memory(const std::vector<std::string>& prefixes);

}  // namespace instep::os
