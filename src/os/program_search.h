#pragma once

#include "model/world.h"

namespace instep::os {

// The file that a program's name stands for on this node: on its own search path, on PATH, or in
// its directory. Throws Error, with the status of a shell, if there is none or no such directory.
std::string find_program(const Program& program, const Environment& environment,
                         const std::string& node);

}  // namespace instep::os
