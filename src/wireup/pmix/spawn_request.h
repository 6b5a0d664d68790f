#pragma once

#include <span>
#include <vector>

#include "model/world.h"
#include "wireup/pmix/info.h"

namespace instep::pmix {

// The programs that a PMIx spawn asks for.
std::vector<Program> read_programs(std::span<const pmix_app_t> apps, Infos job_info);

}  // namespace instep::pmix
