// Finds ranks that have loaded another MPI than the guessed one, or that run as singletons. It
// looks at their processes from outside, so nothing changes for them, and only when one may be
// starting.
#pragma once

#include <functional>
#include <map>

#include "agent/assignment.h"
#include "channel/messages.h"
#include "os/descriptor.h"
#include "os/signals.h"

namespace instep::agent {

class LibraryWatch {
 public:
  LibraryWatch(os::EventLoop& loop, const Assignment& assignment,
               std::function<void(const channel::Report&)> send);

  // Each report on the ranks, before it is sent.
  void observe(const channel::Report& news);

 private:
  struct Watched {
    int pid = 0;
    int mpi_pid = 0;  // the process in which MPI has been started
    bool lacks_wire_up = false;
  };

  void look_for_a_while();
  void poll();
  void look_at(Watched& rank);
  void report_lasting_singletons();
  void on_ended(const channel::report::Ended& ended);
  Family loaded_family();
  bool speaks_another_protocol();
  std::string rank_name(RankId rank) const;
  void report_singleton(RankId rank);

  os::EventLoop& loop_;
  const Assignment& assignment_;
  std::function<void(const channel::Report&)> send_;
  std::map<RankId, Watched> ranks_;
  std::vector<os::Descriptor> topology_folders_;
  std::optional<os::SignalWatch> topology_read_;
  int polls_left_ = 0;
  std::size_t polls_ = 0;
  std::string path_;     // of the first MPI that was seen
  os::Descriptor file_;  // the same, opened in time: in a container the path ends with the process
  std::optional<Family> family_;
  bool has_own_pmix_ = false;
  bool any_joined_ = false;
};

}  // namespace instep::agent
