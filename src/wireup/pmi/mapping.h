#pragma once

#include "model/layout.h"

namespace instep::pmi {

// Most readers repeat the vector until every rank has a node. Intel MPI's does not.
enum class Rounds { one_if_too_long, all };

// The value of PMI_process_mapping, which tells MPI which ranks share a node. None if it does not
// fit a value: the libraries then compare host names, which is slower and also right.
std::optional<std::string> process_mapping(const Layout& layout,
                                           Rounds rounds = Rounds::one_if_too_long);

}  // namespace instep::pmi
