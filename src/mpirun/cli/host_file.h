#pragma once

#include "mpirun/cli/values.h"

// One grammar reads the host lists and host files of every dialect. They differ in what a bare or
// a repeated name means, which a HostRule settles afterwards.
namespace instep::cli {

// Counts the hosts and CPUs that a launch's lists and files expand to, up to limits::list_items.
class ListBudget {
 public:
  void spend(std::size_t items);

 private:
  std::size_t spent_ = 0;
};

enum class HostRule {
  open_mpi_list,  // a slot for each mention; repeats add up
  open_mpi_file,  // the same, but a name that is there once, bare, has all its host's slots
  in_order,       // Hydra: a slot for each mention, in the order given; wraps
  as_set,         // Intel: a bare name has all its host's slots; repeats count once; wraps
  sequential,     // one rank for each mention, whatever its slots
};

// A host file gives one host a binding of its own.
class BindingOfHost : public LocatedError {
 public:
  using LocatedError::LocatedError;
};

struct HostFile {
  std::string path;
  std::vector<HostEntry> mentions;
  bool fixes_placement = false;  // Intel's -machinefile, as against its -hostfile
};

// "a,b:4,n[1-3]:2,+n0,^c". In a mention, no slots means that none were written.
std::vector<HostEntry> parse_host_list(std::string_view list, const std::string& origin,
                                       Dialect dialect, ListBudget& budget);
std::vector<HostEntry> parse_host_file(const std::string& path, std::string_view text,
                                       Dialect dialect, ListBudget& budget);

// Blanks out /* */ comments, keeping the lines, and cuts // and # comments off.
std::string without_host_comments(std::string_view text);

HostList settle_hosts(std::vector<HostEntry> mentions, HostRule rule);

// The same for all the ways of writing one host: any case, with or without its domain.
std::string host_key(const HostEntry& entry);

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
