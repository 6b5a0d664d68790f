#pragma once

// Sees from outside whether the ranks' traffic to other nodes takes the fabric or TCP. It looks
// only on a node that has a port, and only until it sees the fabric in use or two minutes pass.

#include <functional>
#include <optional>
#include <vector>

#include "agent/assignment.h"
#include "agent/inspector.h"
#include "channel/messages.h"
#include "os/event_loop.h"

namespace instep::agent {

class TransportWatch {
 public:
  using Running = std::function<std::vector<Inspector::Subject>()>;

  TransportWatch(os::EventLoop& loop, const Assignment& assignment, Running running,
                 std::function<void(const channel::Report&)> send)
      : loop_(loop),
        assignment_(assignment),
        running_(std::move(running)),
        send_(std::move(send)) {}

  // The node's first rank has called MPI_Init.
  void start();

 private:
  void look(std::chrono::milliseconds elapsed);
  std::string why_idle(int pid) const;

  os::EventLoop& loop_;
  const Assignment& assignment_;
  Running running_;
  std::function<void(const channel::Report&)> send_;
  NodeTraffic told_;
  std::optional<long long> packets_at_start_;
};

}  // namespace instep::agent
