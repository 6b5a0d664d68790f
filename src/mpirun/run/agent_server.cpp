#include "mpirun/run/agent_server.h"

#include <algorithm>
#include <cerrno>

#include "model/text.h"
#include "mpirun/run/contact_setup.h"
#include "os/local_socket.h"
#include "os/network.h"
#include "slurm/hostlist.h"

namespace instep::run {
namespace {

// An agent greets as it connects, so it is never among these for long.
constexpr std::size_t most_strangers = 256;
constexpr int remote_shell_failed = 255;

}  // namespace

AgentServer::AgentServer(os::EventLoop& loop, const Facts& facts, const Plan& plan,
                         Handlers handlers)
    : loop_(loop),
      handlers_(std::move(handlers)),
      admission_(facts, plan),
      contact_(make_contact(facts, plan)),
      setup_(channel::share(channel::Order(channel::order::Setup{plan.spec}))),
      nodes_(node_specs(facts, plan)),
      local_listener_(os::listen_locally(contact_.launcher_socket())),
      agents_(plan.nodes.size()) {
  if (!local_listener_) throw os::system_error("listen for the launch's agents");
  loop_.on_readable(local_listener_.get(), [this] {
    if (os::Descriptor socket = os::accept_locally(local_listener_.get()))
      take_call(std::move(socket));
  });
  if (!has_remote_agents(facts, plan)) return;
  port_ = os::listen_on_network(facts.slurm.first_port, facts.slurm.last_port);
  contact_.port = port_.port;
  loop_.on_readable(port_.socket.get(), [this] { accept_from_network(); });
}

AgentServer::~AgentServer() {
  close_port();
  loop_.forget(local_listener_.get());
}

void AgentServer::close_port() {
  loop_.forget(port_.socket.get());
  port_.socket.close();
}

// A switch takes many nodes with it, and they share a message.
void AgentServer::warn_of_silence(int agent) {
  silent_.push_back(nodes_[agent].name);
  if (silent_.size() > 1) return;
  loop_.after(std::chrono::seconds(2), [this] {
    std::sort(silent_.begin(), silent_.end());
    handlers_.warned(Error("warning: no answer from " +
                               slurm::compress_hostlist(std::exchange(silent_, {})) +
                               "; the node or the network may be down",
                           "the launch goes on if it is back " + contact_.in_time()));
  });
}

void AgentServer::accept_from_network() {
  constexpr int most_in_a_turn = 64;
  for (int calls = 0; calls < most_in_a_turn && port_.socket; ++calls) {
    os::Descriptor socket = os::accept_from_network(port_);
    if (!socket && errno == EMFILE) {
      const Error error = os::system_error("take the connection of a node's agent");
      close_port();
      return handlers_.refused(error);
    }
    if (!socket) return;
    take_call(std::move(socket));
  }
}

void AgentServer::take_call(os::Descriptor socket) {
  const Ticket ticket = ++last_ticket_;
  Caller& caller = callers_[ticket];
  caller.connection.emplace(
      loop_, std::move(socket), channel::longest_greeting,
      channel::Connection::Handlers{[this, ticket](std::string_view bytes) { hear(ticket, bytes); },
                                    [this, ticket, &caller](int code) {
                                      hang_up(ticket);
                                      if (caller.agent >= 0) handlers_.lost(caller.agent, code);
                                    }});
  caller.connection->receive();
  if (caller.role != Caller::Role::stranger || !caller.connection->is_open()) return;
  strangers_.push_back(ticket);
  if (strangers_.size() <= most_strangers) return;
  const auto oldest = callers_.find(strangers_.front());
  strangers_.pop_front();
  if (oldest != callers_.end() && oldest->second.role == Caller::Role::stranger)
    hang_up(oldest->first);
}

void AgentServer::hang_up(Ticket ticket) {
  Caller& caller = callers_.at(ticket);
  caller.connection->close();
  if (caller.agent >= 0) agents_[caller.agent] = nullptr;
  // Not now, since its own handler may be running.
  loop_.after({}, [this, ticket] { callers_.erase(ticket); });
}

void AgentServer::hear(Ticket ticket, std::string_view bytes) {
  const Caller& caller = callers_.at(ticket);
  if (caller.role == Caller::Role::stranger)
    return greet(ticket, channel::decode<channel::Hello>(bytes));
  if (caller.role == Caller::Role::remote_shell) {
    return start_daemon(ticket, channel::decode<channel::order::StartDaemon>(bytes));
  }
  const auto report = channel::decode<channel::Report>(bytes);
  if (std::holds_alternative<channel::report::Finished>(report)) hang_up(ticket);
  if (const auto* daemon = std::get_if<channel::report::DaemonEnded>(&report)) {
    end_remote_shell(daemon->ticket, daemon->status);
  }
  handlers_.heard(caller.agent, report);
}

void AgentServer::greet(Ticket ticket, const channel::Hello& hello) {
  if (!is_right_key(hello.key, contact_.key)) return hang_up(ticket);
  Caller& caller = callers_.at(ticket);
  caller.connection->allow(channel::longest_report);
  if (hello.is_remote_shell) {
    caller.role = Caller::Role::remote_shell;
    return;
  }
  std::optional<int> node;
  try {
    node = admission_.admit(hello);
  } catch (const Error& error) {
    hang_up(ticket);
    return handlers_.refused(error);
  }
  if (!node) return hang_up(ticket);
  caller.role = Caller::Role::agent;
  caller.agent = *node;
  agents_[*node] = &*caller.connection;
  caller.connection->watch_link(std::chrono::seconds(contact_.patience_seconds),
                                [this, agent = *node] { warn_of_silence(agent); });
  caller.connection->queue(channel::Welcome{contact_.proof});
  caller.connection->queue(setup_);
  order(*node, channel::order::Begin{nodes_[*node]});
  if (admission_.is_complete()) close_port();
  handlers_.joined(*node);
  while (const auto waiting = awaiting_agent_.extract(*node)) {
    const auto shell = callers_.find(waiting.mapped());
    if (shell != callers_.end()) order(*node, *shell->second.request);
  }
}

void AgentServer::start_daemon(Ticket ticket, channel::order::StartDaemon request) {
  const auto node = admission_.node_named(request.host);
  if (!node) {
    handlers_.refused(Error("the library's launcher asks for a daemon on " + quote(request.host) +
                                ", which is not among the launch's nodes",
                            "ranks can be spawned only on nodes of the job that have slots"));
    return end_remote_shell(ticket, remote_shell_failed);
  }
  request.ticket = ticket;
  if (agents_[*node] != nullptr) return order(*node, request);
  callers_.at(ticket).request = std::move(request);
  awaiting_agent_.emplace(*node, ticket);
}

void AgentServer::end_remote_shell(Ticket ticket, int status) {
  const auto shell = callers_.find(ticket);
  if (shell == callers_.end() || shell->second.role != Caller::Role::remote_shell) return;
  shell->second.connection->send(status);
  hang_up(ticket);
}

void AgentServer::fail_remote_shells() {
  for (const auto& caller : callers_) end_remote_shell(caller.first, remote_shell_failed);
}

void AgentServer::order(int agent, const channel::Order& order) {
  if (agents_[agent] != nullptr) agents_[agent]->send(order);
}

void AgentServer::order(const std::vector<int>& agents, const channel::Order& order) {
  const channel::SharedFrame frame = channel::share(order);
  for (const int agent : agents) {
    if (agents_[agent] == nullptr) continue;
    agents_[agent]->queue(frame);
    agents_[agent]->flush();
  }
}

void AgentServer::order_all(const channel::Order& order) {
  for (int agent = 0; agent < std::ssize(agents_); ++agent) this->order(agent, order);
}

}  // namespace instep::run
