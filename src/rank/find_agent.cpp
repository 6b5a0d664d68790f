// The first helper to take the socket's name starts the agent, and hands it the socket.
#include <unistd.h>

#include <thread>

#include "os/local_socket.h"
#include "os/own_process.h"
#include "os/process.h"
#include "os/signals.h"
#include "rank/rank.h"

namespace instep::rank {
namespace {

int start_agent(const os::Descriptor& listener, const Environment& environment) {
  const std::string path = directory_of(os::own_executable()) + "/instep-agent";
  os::ProcessSpec spec{path, {path}, &environment, {-1, -1, -1, listener.get()}};
  spec.prepare = []() -> const char* {
    os::block_all_signals();
    return nullptr;
  };
  return os::start_process(spec);
}

}  // namespace

FoundAgent find_agent(const channel::ContactInfo& contact, const Environment& environment) {
  const std::string name = contact.agent_socket(contact.own_node(environment));
  constexpr int most_tries = 100;
  FoundAgent found;
  for (int tries = 0; tries < most_tries; ++tries) {
    found.socket = os::connect_locally(name);
    if (found.socket) return found;
    if (const os::Descriptor listener = os::listen_locally(name)) {
      found.socket = os::connect_locally(name);
      found.child = start_agent(listener, environment);
      return found;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1 + tries / 4));
  }
  throw Error("cannot reach instep's agent on " + os::host_name(), "it may have ended");
}

}  // namespace instep::rank
