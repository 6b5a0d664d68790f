#pragma once

// Names for addresses.

#include <elfutils/libdwfl.h>

#include <string>
#include <string_view>
#include <vector>

#include "model/stacks.h"

namespace instep::unwind {

std::string base_name(std::string_view path);

// The function at an address, and after it those that were inlined there.
std::vector<Frame> frames_at(Dwfl_Module* module, Dwarf_Addr address);

}  // namespace instep::unwind
