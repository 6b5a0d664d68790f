#pragma once

// What our PMIx server tells a world about itself.

#include <string>
#include <vector>

#include "model/locality.h"
#include "model/world.h"
#include "pmi/pmix/info.h"

namespace instep::pmix {

struct JobPlace {
  std::string name_space;
  std::string host_name;
  std::string session_directory;  // Open MPI may remove these two, with all that is in them
  std::string job_directory;
};

// Adds all that MPI asks about a world. The server must be running.
void describe_job(InfoList& info, const JobPlace& place, const World& world,
                  const std::vector<Locality>& localities);

}  // namespace instep::pmix
