#pragma once

#include <string>
#include <vector>

#include "agent/assignment.h"

namespace instep::agent {

// The files in memory that a launch would leave on the node if its ranks are killed.
class Leftovers {
 public:
  explicit Leftovers(const Assignment& assignment) : assignment_(assignment) {}
  Leftovers(const Leftovers&) = delete;
  Leftovers& operator=(const Leftovers&) = delete;
  ~Leftovers();

  // A private directory that goes with the launch.
  const std::string& directory();

  // Call it before `processes` are signalled to end.
  void note_segments_being_set_up(const std::vector<int>& processes);

  // A PMI store that the node's ranks use.
  void note_store(const std::string& name) { stores_.insert(name); }
  // Not all the ranks have finalized, so the files that are named after the stores are still there.
  void note_unfinalized_ranks();

 private:
  const Assignment& assignment_;
  std::string directory_;
  std::set<std::string> stores_;
  std::vector<std::string> prefixes_;
};

}  // namespace instep::agent
