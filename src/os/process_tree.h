#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace instep::os {

// Makes orphans among our descendants our children, so that they stay in reach.
void adopt_orphans();

// Parents before their children.
std::vector<int> descendants_of(int pid);

// The command line of the nearest ancestor whose name is `name`.
std::optional<std::string> title_of_ancestor(std::string_view name);

// It is on its way out, and may have closed its sockets, but cannot be reaped yet.
bool process_is_exiting(int pid);

bool process_is_named(int pid, std::string_view name);

// The processes that were started with `assignment` in their environment.
std::vector<int> processes_with(const std::string& assignment);

}  // namespace instep::os
