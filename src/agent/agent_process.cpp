#include "agent/agent_process.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "agent/node.h"
#include "agent/uplink.h"
#include "model/overloaded.h"
#include "model/text.h"
#include "os/files.h"
#include "os/host.h"
#include "os/local_socket.h"
#include "os/own_process.h"
#include "os/process_tree.h"
#include "os/streams.h"
#include "rank/find_agent.h"

namespace instep::agent {
namespace {

os::Descriptor listen_for_helpers(const Assignment& assignment) {
  const AgentStart start = assignment.contact.start;
  if (start == AgentStart::by_task || start == AgentStart::by_stand_in) {
    fcntl(rank::inherited_listener, F_SETFD, FD_CLOEXEC);
    return os::Descriptor(rank::inherited_listener);
  }
  os::Descriptor listener =
      os::listen_locally(rank::socket_of_agent(assignment.contact, assignment.environment));
  if (!listener) throw os::system_error("listen for the ranks' helpers on " + os::host_name());
  return listener;
}

// Hydra's proxy leaves its own pipes open in its children, and waits until nobody holds them.
void drop_daemons_descriptors() {
  for (const std::string& name : os::list_directory("/proc/self/fd")) {
    const auto descriptor = to_integer(name);
    if (descriptor > rank::inherited_listener) close(static_cast<int>(*descriptor));
  }
}

// The connection to the launcher, and the Node that it brings about.
class AgentProcess {
 public:
  explicit AgentProcess(Assignment assignment)
      : assignment_(std::move(assignment)),
        listener_(listen_for_helpers(assignment_)),
        launcher_(loop_, connect_to_launcher(assignment_.contact, assignment_.environment),
                  channel::longest_greeting,
                  {[this](std::string_view bytes) { hear(bytes); },
                   [this](int /*code*/) { on_launcher_gone(); }}) {}

  Ending run() {
    const channel::Hello hello = introduce(assignment_.contact, assignment_.environment);
    launcher_.watch_link(std::chrono::seconds(assignment_.contact.patience_seconds));
    launcher_.send(hello);
    while (!node_ && launcher_.is_open()) loop_.run_once();
    if (!node_) {
      throw Error("mpirun did not admit the agent on " + hello.node,
                  "the launch may have ended, or something else answers at its port");
    }
    // Closing first could lose our last words, if a credit is still on its way here.
    while (!node_->has_finished() || launcher_.is_open()) {
      launcher_.flush();
      loop_.run_once();
    }
    return node_->leave();
  }

 private:
  void hear(std::string_view bytes) {
    if (!std::exchange(is_welcome_, true)) {
      if (channel::decode<channel::Welcome>(bytes).proof != assignment_.contact.proof) {
        throw channel::Malformed();
      }
      return launcher_.allow(channel::longest_order);
    }
    channel::Order order = channel::decode<channel::Order>(bytes);
    if (node_) return node_->obey(order);
    std::visit(
        Overloaded{
            [this](channel::order::Setup& setup) { assignment_.spec = std::move(setup.spec); },
            [this](channel::order::Begin& begin) { begin_with(std::move(begin.node)); },
            [](const auto& /*early*/) { throw channel::Malformed(); }},
        order);
  }

  void begin_with(NodeSpec own_part) {
    assignment_.node = std::move(own_part);
    if (assignment_.contact.start == AgentStart::by_stand_in) {
      // The library's daemon waits until nobody holds its child's streams.
      const os::Descriptor null = os::open_null();
      for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
        dup2(null.get(), stream);
    }
    node_.emplace(loop_, assignment_, std::move(listener_),
                  [this](const channel::Report& report) { launcher_.queue(report); });
    node_->start();
  }

  void on_launcher_gone() {
    if (node_) node_->launcher_lost();
  }

  Assignment assignment_;
  os::EventLoop loop_;
  os::Descriptor listener_;
  channel::Connection launcher_;
  bool is_welcome_ = false;
  std::optional<Node> node_;
};

}  // namespace

int run_agent() {
  os::block_all_signals();
  os::adopt_orphans();
  os::raise_open_file_limit();
  try {
    Environment environment = os::current_environment();
    channel::ContactInfo contact = channel::contact_in(environment);
    const bool is_task = contact.start == AgentStart::as_task;
    if (contact.start == AgentStart::by_stand_in) drop_daemons_descriptors();
    const Ending ending = AgentProcess({std::move(contact), std::move(environment)}).run();
    os::end_like(is_task ? ending : Ending{});
  } catch (const Error& error) {
    os::write_all(STDERR_FILENO, channel::to_complaint(error));
    return error.status();
  }
}

}  // namespace instep::agent
