// instep --self-test: the same checks under instep and under the library's own launcher, on a
// site's real nodes.
#pragma once

#include <string>
#include <vector>

#include "model/environment.h"

namespace instep::self_test {

// `arguments` follow --self-test. Returns the exit status.
int run_self_test(const std::vector<std::string>& arguments, Environment environment);

}  // namespace instep::self_test
