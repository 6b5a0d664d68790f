// instep-agent, which does one node's part of a launch. It joins mpirun, and runs the Node.

#include <iostream>

#include "agent/node.h"
#include "channel/connect/uplink.h"
#include "os/local_socket.h"
#include "os/own_process.h"
#include "rank/rank.h"

namespace instep::agent {
namespace {

os::Descriptor listen_for_helpers(const channel::ContactInfo& contact,
                                  const Environment& environment) {
  if (contact.start == AgentStart::by_task) {
    fcntl(rank::inherited_listener, F_SETFD, FD_CLOEXEC);
    return os::Descriptor(rank::inherited_listener);
  }
  os::Descriptor listener = os::listen_locally(contact.agent_socket(contact.own_node(environment)));
  if (!listener) throw os::system_error("listen for the ranks' helpers on " + os::host_name());
  return listener;
}

// The connection to the launcher, and the Node that it brings about.
class AgentProcess {
 public:
  explicit AgentProcess(Assignment assignment)
      : assignment_(std::move(assignment)),
        listener_(listen_for_helpers(assignment_.contact, assignment_.environment)),
        launcher_(loop_, assignment_.contact,
                  {[this](std::string_view bytes) { hear(bytes); },
                   [this](int /*code*/) {
                     if (node_) node_->launcher_lost();
                   }}) {}

  Ending run() {
    launcher_.join({assignment_.contact.own_node(assignment_.environment)},
                   assignment_.environment);
    while (!node_ && launcher_->is_open()) loop_.run_once();
    if (!node_) throw Error("lost mpirun before the ranks on " + os::host_name() + " began");
    // Closing first could lose our last words, if a credit is still on its way here.
    while (!node_->has_finished() || launcher_->is_open()) {
      launcher_->flush();
      loop_.run_once();
    }
    return node_->leave();
  }

 private:
  void hear(std::string_view bytes) {
    channel::Order order = channel::decode<channel::Order>(bytes);
    if (!channel::is_allowed(order, node_.has_value())) throw channel::Malformed();
    if (node_) return node_->handle(order);
    if (auto* setup = std::get_if<channel::order::Setup>(&order)) {
      assignment_.spec = std::move(setup->spec);
    } else {
      begin_with(std::move(std::get<channel::order::Begin>(order).node));
    }
  }

  void begin_with(NodeSpec own_part) {
    assignment_.node = std::move(own_part);
    assignment_.memory = diagnose::memory_of_group();
    assignment_.is_beside_mpirun = launcher_->is_local();
    if (assignment_.is_beside_mpirun)
      os::adopt(assignment_.spec.caller.policies, assignment_.spec.caller.cpus);
    // The caller's variables come before those that the remote shell has set.
    for (const auto& [name, value] : assignment_.spec.environment)
      assignment_.environment[name] = value;
    wireup::load_pmix_of_library(assignment_.spec);
    node_.emplace(loop_, assignment_, std::move(listener_),
                  [this](const channel::Report& report) { send(report); });
    node_->start();
  }

  void send(const channel::Report& report) {
    if (!std::holds_alternative<channel::report::Text>(report))
      channel::trace_message("sends", report, "to mpirun");
    if (const auto* pipe = std::get_if<channel::report::Pipe>(&report)) {
      std::vector<os::Descriptor> copy;
      copy.emplace_back(fcntl(pipe->descriptor, F_DUPFD_CLOEXEC, 0));
      launcher_->enclose(std::move(copy));
    }
    launcher_->queue(report);
  }

  Assignment assignment_;
  os::EventLoop loop_;
  os::Descriptor listener_;
  channel::Uplink launcher_;
  std::optional<Node> node_;
};

int run_agent(bool has_contact_as_input) {
  os::block_all_signals();
  os::adopt_orphans();
  os::raise_open_file_limit();
  Environment environment = os::current_environment();
  if (has_contact_as_input) std::cin >> environment[channel_variable];
  channel::ContactInfo contact = channel::contact_in(environment);
  const bool is_task = contact.start == AgentStart::as_task;
  const Ending ending = AgentProcess({std::move(contact), std::move(environment)}).run();
  os::end_like(is_task ? ending : Ending{});
}

}  // namespace

}  // namespace instep::agent

int main(int argc, char** /*argv*/) {
  return instep::os::run_main([&] { return instep::agent::run_agent(argc > 1); });
}
