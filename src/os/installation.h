#pragma once

#include <string>
#include <string_view>

namespace instep::os {

// The directory above bin/ and lib/, found from the running program so that an install can move.
std::string installation_prefix();

// A part of instep that users do not call: the rank helper, or a module.
std::string private_file(std::string_view name);

// The address of `symbol` in the module `name`, which stays loaded.
void* load_from_module(std::string_view name, const char* symbol);

}  // namespace instep::os
