#pragma once

#include <optional>
#include <string>

#include "model/layout.h"

namespace instep::pmi {

// The value of PMI_process_mapping, which tells MPI which ranks share a node. None if it does not
// fit a value: the libraries then compare host names, which is slower and also right.
std::optional<std::string> process_mapping(const Layout& layout);

}  // namespace instep::pmi
