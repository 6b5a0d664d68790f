#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/request.h"
#include "mpirun/cli/host_file.h"

namespace instep::cli {

// Open MPI's `rank 0=n1 slot=0:0-3`.
struct RankFile {
  struct Place {
    HostEntry host;
    std::vector<CoreChoice> cores;  // empty: the line has no slot
  };
  std::string path;
  std::map<int, Place> places;
};

RankFile parse_rank_file(const std::string& path, std::string_view text, ListBudget& budget);

// Replaces the request's hosts with the file's, in rank order, and sets each rank's cores.
void place_by_rank_file(RankFile file, Request& request);

}  // namespace instep::cli
