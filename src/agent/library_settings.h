// The variables that a node adds for the MPI library, because of facts about that node.
#pragma once

#include "agent/assignment.h"
#include "mpi/interface_choice.h"

namespace instep::agent {

class LibrarySettings {
 public:
  LibrarySettings(const Assignment& assignment, Send send);

  // Whether no rank may start until mpirun has compared the nodes' addresses.
  bool awaits_duplicates() const { return awaits_duplicates_; }
  void hear_duplicates(std::vector<std::string> addresses);

  // `directory` is where the rank starts.
  void add_to(Environment& environment, const std::string& directory);

 private:
  // With what the library's files set, where no variable overrides it.
  Environment with_files(Environment environment, const std::string& directory);
  void explain(const std::string& news);

  const Assignment& assignment_;
  Send send_;
  mpi::NodeNetwork network_;
  bool awaits_duplicates_ = false;
  std::map<std::string, Environment> from_files_;  // by directory
  std::set<std::string> explained_;
};

}  // namespace instep::agent
