// The first helper to take the socket's name starts the agent, and hands it the socket.
#include "rank/find_agent.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "os/local_socket.h"
#include "os/own_process.h"
#include "os/process.h"
#include "os/signals.h"

namespace instep::rank {
namespace {

int start_agent(const os::Descriptor& listener, AgentStart start, const Environment& environment) {
  const std::string& helper = os::own_executable();
  const std::string path = helper.substr(0, helper.rfind('/')) + "/instep-agent";
  os::ProcessSpec spec{path, {path}, &environment, {-1, -1, -1, listener.get()}};
  spec.prepare = [start]() -> const char* {
    os::block_all_signals();
    // The library's daemon signals its child's whole group.
    if (start == AgentStart::by_stand_in) setsid();
    return nullptr;
  };
  return os::start_process(spec);
}

}  // namespace

std::string socket_of_agent(const channel::ContactInfo& contact, const Environment& environment) {
  const auto node =
      contact.start == AgentStart::by_task ? lookup(environment, "SLURMD_NODENAME") : std::nullopt;
  return contact.agent_socket(node ? std::string(*node) : os::host_name());
}

FoundAgent find_agent(const channel::ContactInfo& contact, const Environment& environment) {
  using std::chrono::milliseconds;
  const std::string name = socket_of_agent(contact, environment);
  const bool may_start =
      contact.start == AgentStart::by_task || contact.start == AgentStart::by_stand_in;
  const int parent = getppid();
  // An agent that is Slurm's task comes when the step does, and that has no deadline.
  constexpr int most_tries = 100;
  FoundAgent found;
  for (int tries = 0; (!may_start || tries < most_tries) && getppid() == parent; ++tries) {
    found.socket = os::connect_locally(name);
    if (found.socket) return found;
    if (const os::Descriptor listener = may_start ? os::listen_locally(name) : os::Descriptor()) {
      found.socket = os::connect_locally(name);
      found.child = start_agent(listener, contact.start, environment);
      return found;
    }
    std::this_thread::sleep_for(milliseconds(std::min(1 + tries / 4, 100)));
  }
  throw Error("cannot reach instep's agent on " + os::host_name(), "it may have ended");
}

}  // namespace instep::rank
