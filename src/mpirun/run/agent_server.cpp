// What mpirun takes from each kind of caller.
#include "mpirun/run/agent_server.h"

#include <algorithm>

#include "model/text.h"
#include "mpirun/run/contact_setup.h"
#include "slurm/hostlist.h"

namespace instep::run {
namespace {

void end_remote_shell(channel::Connection& shell, int status) {
  shell.send(status);
  shell.close();
}

}  // namespace

AgentServer::AgentServer(os::EventLoop& loop, const Facts& facts, const Plan& plan,
                         Handlers handlers)
    : loop_(loop),
      handlers_(std::move(handlers)),
      admission_(facts, plan),
      listener_(loop, make_contact(facts, plan),
                {[this](Caller& caller, const channel::Hello& hello) {
                   hello.command ? greet_remote_shell(caller, hello.node, *hello.command)
                                 : greet_agent(caller, hello);
                 },
                 handlers_.refused}),
      setup_(channel::share(channel::Order(channel::order::Setup{plan.spec}))),
      nodes_(node_specs(facts, plan)),
      agents_(plan.nodes.size()) {
  if (has_remote_agents(facts, plan))
    listener_.open_port(facts.slurm.first_port, facts.slurm.last_port);
}

void AgentServer::greet_agent(Caller& caller, const channel::Hello& hello) {
  const std::optional<int> node = admission_.admit(hello);
  if (!node) return;
  const int agent = *node;
  listener_.admit(caller, {[this, agent](std::string_view bytes) {
                             hear(agent, channel::decode<channel::Report>(bytes));
                           },
                           [this, agent](int code) { handlers_.lost(agent, code); }});
  agents_[agent] = &*caller.connection;
  agents_[agent]->watch_link(std::chrono::seconds(contact().patience_seconds),
                             [this, agent] { warn_of_silence(agent); });
  agents_[agent]->queue(setup_);
  order(agent, channel::order::Begin{nodes_[agent]});
  if (admission_.is_complete()) listener_.close_port();
  handlers_.joined(agent);
  for (const RemoteShell& shell : shells_) {
    if (shell.agent == agent && shell.connection->is_open()) order(agent, shell.request);
  }
}

// The key alone starts no command: only the library's launcher asks for one, and it is on this
// host.
void AgentServer::greet_remote_shell(Caller& caller, const std::string& host,
                                     const std::string& command) {
  if (caller.is_remote || !contact().starts_daemons) return;
  const auto agent = admission_.node_named(host);
  if (!agent) {
    return handlers_.refused(
        Error("the library's launcher asks for a daemon on " + quote(host) +
                  ", which is not among the launch's nodes",
              "ranks can be spawned only on nodes of the job that have slots"));
  }
  listener_.admit(caller, {[](std::string_view) { throw channel::Malformed(); }, [](int) {}});
  shells_.push_back({&*caller.connection, *agent, {command, static_cast<int>(shells_.size())}});
  order(*agent, shells_.back().request);
}

void AgentServer::hear(int agent, const channel::Report& report) {
  if (!admission_.is_possible(report)) throw channel::Malformed();
  if (std::holds_alternative<channel::report::Finished>(report)) agents_[agent]->close();
  if (const auto* daemon = std::get_if<channel::report::DaemonEnded>(&report)) {
    const auto ticket = static_cast<std::size_t>(daemon->ticket);
    if (ticket >= shells_.size() || shells_[ticket].agent != agent) throw channel::Malformed();
    end_remote_shell(*shells_[ticket].connection, daemon->status);
  }
  handlers_.heard(agent, report);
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
                           "the launch goes on if it is back " + contact().in_time()));
  });
}

bool AgentServer::have_orders_arrived() const {
  return std::ranges::all_of(agents_, [](const channel::Connection* agent) {
    return agent == nullptr || agent->has_delivered();
  });
}

void AgentServer::fail_remote_shells() {
  for (const RemoteShell& shell : shells_)
    end_remote_shell(*shell.connection, channel::remote_shell_failed);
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
