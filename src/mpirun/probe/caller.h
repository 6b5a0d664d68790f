#pragma once

#include "model/facts.h"

namespace instep::probe {

// What a child of mpirun would inherit from it, and what wraps it.
void describe_caller(Facts& facts);

}  // namespace instep::probe
