#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/environment.h"

// The launcher that would run without instep. It may be a wrapper, which looks for the next one in
// turn and finds instep again.
namespace instep::mpirun {

// The next program of this name on PATH that is neither instep nor a wrapper that led here.
std::optional<std::string> next_on_path(const std::string& name, const Environment& environment);

// Whether instep has handed this launch over before, and so has recorded it.
bool has_come_back();

// `argv` begins with the name that the launcher is to know itself by.
[[noreturn]] void become_launcher(const std::string& path, std::vector<std::string> argv);

}  // namespace instep::mpirun
