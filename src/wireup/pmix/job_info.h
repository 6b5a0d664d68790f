// What our PMIx server tells a world about itself.
#pragma once

#include "wireup/pmix/info.h"
#include "wireup/pmix/server.h"

namespace instep::pmix {

// Open MPI may remove these two, with all that is in them.
std::string session_directory(const ServerSettings& settings);
std::string job_directory(const ServerSettings& settings, int world);

// Adds all that MPI asks about a world. The server must be running.
void describe_job(InfoList& info, const ServerSettings& settings, const LocalWorld& local);

}  // namespace instep::pmix
