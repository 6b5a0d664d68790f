// The daemons of the library's launcher, which the agent starts so that they are in the step.
#pragma once

#include <set>

#include "agent/leftovers.h"
#include "channel/messages.h"
#include "os/children.h"

namespace instep::agent {

class Daemons {
 public:
  Daemons(os::Children& children, const Assignment& assignment, Leftovers& leftovers,
          std::function<void(const channel::Report&)> send)
      : children_(children),
        assignment_(assignment),
        leftovers_(leftovers),
        send_(std::move(send)) {}
  Daemons(const Daemons&) = delete;
  Daemons& operator=(const Daemons&) = delete;
  ~Daemons();

  // Throws Error.
  void start(const channel::order::StartDaemon& order);

  const std::set<int>& processes() const { return processes_; }

 private:
  os::Children& children_;
  const Assignment& assignment_;
  Leftovers& leftovers_;
  std::function<void(const channel::Report&)> send_;
  std::set<int> processes_;
};

}  // namespace instep::agent
