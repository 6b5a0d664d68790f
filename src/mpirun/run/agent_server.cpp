#include "mpirun/run/agent_server.h"

#include "slurm/hostlist.h"

namespace instep::run {

AgentServer::AgentServer(os::EventLoop& loop, const Facts& facts, const Plan& plan,
                         Handlers handlers)
    : loop_(loop),
      facts_(facts),
      handlers_(std::move(handlers)),
      size_(plan.spec.layout.size()),
      listener_(loop,
                {.job = facts.job ? facts.job->job_id : "",
                 .patience_seconds = facts.slurm.slurmd_timeout_seconds},
                {std::bind_front(&AgentServer::greet_agent, this), handlers_.refused}),
      setup_(channel::share(channel::Order(channel::order::Setup{plan.spec}))),
      nodes_(node_specs(facts, plan)),
      agents_(plan.nodes.size()) {
  expect(nodes_with_ranks(plan));
}

void AgentServer::expect(const std::vector<int>& agents) {
  if (std::ranges::any_of(agents,
                          [&](int agent) { return nodes_[agent].name != facts_.machine.name; }))
    listener_.open_port(facts_.slurm.first_port, facts_.slurm.last_port);
  for (const int agent : agents) awaited_[nodes_[agent].name] = agent;
}

void AgentServer::stop_expecting(int agent) {
  awaited_.erase(nodes_[agent].name);
  if (awaited_.empty()) listener_.close_port();
}

void AgentServer::greet_agent(channel::Listener::Caller& caller, const channel::Hello& hello) {
  const auto node = awaited_.extract(hello.node);
  if (!node) return;
  const int agent = node.mapped();
  listener_.admit(caller, {[this, agent](std::string_view bytes) {
                             hear(agent, channel::decode<channel::Report>(bytes));
                           },
                           [this, agent](int code) { handlers_.lost(agent, code); }});
  agents_[agent] = &*caller.connection;
  agents_[agent]->watch_link(std::chrono::seconds(contact().patience_seconds),
                             [this, agent] { warn_of_silence(agent); });
  agents_[agent]->queue(setup_);
  order(agent, channel::order::Begin{nodes_[agent]});
  if (awaited_.empty()) listener_.close_port();
  handlers_.joined(agent);
}

void AgentServer::hear(int agent, channel::Report report) {
  const auto rank_in = [](const auto& message) {
    if constexpr (requires { RankId(message.rank); }) return message.rank;
    return RankId{};
  };
  const RankId id = std::visit(rank_in, report);
  if (id.rank < 0 || id.world < 0 || (id.world == 0 && id.rank >= size_))
    throw channel::Malformed();
  if (std::holds_alternative<channel::report::Finished>(report)) agents_[agent]->close();
  handlers_.heard(agent, report);
}

// A switch takes many nodes with it, and they share a message.
void AgentServer::warn_of_silence(int agent) {
  silent_.push_back(nodes_[agent].name);
  if (silent_.size() > 1) return;
  loop_.after(std::chrono::seconds(2), [this] {
    std::ranges::sort(silent_);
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
