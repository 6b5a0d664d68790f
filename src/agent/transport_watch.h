#pragma once

// For --summary, looks from outside at the ranks' connections to other nodes. It looks only on a
// node that has a port, and only for two minutes.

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

  os::EventLoop& loop_;
  const Assignment& assignment_;
  Running running_;
  std::function<void(const channel::Report&)> send_;
  NodeTraffic told_;
};

}  // namespace instep::agent
