#pragma once

#include <map>

#include "agent/assignment.h"
#include "channel/messages.h"
#include "mpi/stray_library.h"
#include "os/event_loop.h"

namespace instep::agent {

// Checks a guessed library against what the node's ranks really load, until they have joined the
// launch. It looks at their processes from outside, so that nothing changes for them.
class LibraryWatch {
 public:
  LibraryWatch(os::EventLoop& loop, const Assignment& assignment,
               std::function<void(const channel::Report&)> send);

  // Each report on the ranks, before it is sent.
  void observe(const channel::Report& news);

 private:
  void poll();
  void look_at(RankId rank, int pid);
  void judge();

  os::EventLoop& loop_;
  const Assignment& assignment_;
  std::function<void(const channel::Report&)> send_;
  std::map<RankId, int> running_;
  std::size_t polls_ = 0;
  bool is_polling_ = false;
  mpi::Sighting sighting_;
  os::Descriptor file_;      // the sighted library
  bool could_join_ = false;  // the sighted process
  bool has_remarked_ = false;
};

}  // namespace instep::agent
