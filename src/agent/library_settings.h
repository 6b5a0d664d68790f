// The variables that a node adds for the MPI library, because of facts about that node.
#pragma once

#include "agent/assignment.h"
#include "agent/leftovers.h"
#include "model/fabric.h"
#include "mpi/interface_choice.h"

namespace instep::agent {

class LibrarySettings {
 public:
  LibrarySettings(const Assignment& assignment, Leftovers& leftovers, Send send);

  // Whether no rank may start until mpirun has compared the nodes' addresses.
  bool awaits_duplicates() const { return awaits_duplicates_; }
  void hear_duplicates(std::vector<std::string> addresses);

  // `directory` is where the rank starts.
  void add_to(Environment& environment, const std::string& directory);

 private:
  // With what the library's files set, where no variable overrides it.
  Environment with_files(Environment environment, const std::string& directory);
  void skip_probes(const Environment& settings, Environment& chosen);
  std::string providers_without_fabric(const Environment& settings);
  void explain(const std::string& news);

  const Assignment& assignment_;
  Leftovers& leftovers_;
  Send send_;
  mpi::NodeNetwork network_;
  NodeDevices devices_;
  bool awaits_duplicates_ = false;
  bool has_sites_file_ = false;
  std::map<std::string, Environment> from_files_;  // by directory
  std::set<std::string> explained_;
};

}  // namespace instep::agent
