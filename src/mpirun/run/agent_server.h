// mpirun's side of a launch's channel: it admits the agents, and carries their messages.
#pragma once

#include "channel/connect/listener.h"
#include "mpirun/plan/plan.h"

namespace instep::run {

class AgentServer {
 public:
  struct Handlers {
    std::function<void(int agent)> joined;
    std::function<void(int agent, channel::Report&)> heard;
    std::function<void(int agent, int code)> lost;  // before it had finished
    std::function<void(const Error&)> refused;
    std::function<void(const Error&)> warned;
  };

  // Starts to listen: on the network only if an agent will be on another host. Throws Error.
  AgentServer(os::EventLoop& loop, const Facts& facts, const Plan& plan, Handlers handlers);

  const channel::ContactInfo& contact() const { return listener_.contact(); }
  int output_window() const { return nodes_.front().output_window; }

  bool has_admitted_all() const { return awaited_.empty(); }
  // For a spawn. The port is opened again, so the contact may change. Throws Error.
  void expect(const std::vector<int>& agents);
  void stop_expecting(int agent);
  void admit_no_agent() { awaited_.clear(); }

  void order(int agent, const channel::Order& order);
  void order(const std::vector<int>& agents, const channel::Order& order);
  void order_all(const channel::Order& order);
  bool have_orders_arrived() const;

  os::Descriptor take_descriptor(int agent) { return agents_[agent]->take_descriptor(); }

 private:
  void greet_agent(channel::Listener::Caller& caller, const channel::Hello& hello);
  void hear(int agent, channel::Report report);
  void warn_of_silence(int agent);

  os::EventLoop& loop_;
  const Facts& facts_;
  Handlers handlers_;
  int size_;
  std::map<std::string, int> awaited_;  // by the node's name, since each gets one agent
  channel::Listener listener_;
  channel::SharedFrame setup_;
  std::vector<NodeSpec> nodes_;
  std::vector<channel::Connection*> agents_;
  std::vector<std::string> silent_;  // not yet spoken of
};

}  // namespace instep::run
