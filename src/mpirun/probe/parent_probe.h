#pragma once

#include <string>

#include "model/facts.h"

namespace instep::probe {

// What shows that a node's ranks find or trust each other through their parent; empty: nothing.
std::string find_need_of_common_parent(const Facts& facts);

}  // namespace instep::probe
