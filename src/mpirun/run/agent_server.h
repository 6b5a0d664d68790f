#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>

#include "channel/connection.h"
#include "channel/contact_info.h"
#include "mpirun/run/admission.h"
#include "os/loopback.h"

namespace instep::run {

// The launcher's end of the channel: it admits the agents, and carries their messages.
class AgentServer {
 public:
  struct Handlers {
    std::function<void(int agent)> joined;
    std::function<void(int agent, const channel::Report&)> heard;
    std::function<void(int agent, int code)> lost;  // before it had finished
    std::function<void(const Error&)> refused;
    std::function<void(const Error&)> warned;
  };

  // Starts to listen: on the network only if an agent will be on another host. Throws Error.
  AgentServer(os::EventLoop& loop, const Facts& facts, const Plan& plan, Handlers handlers);
  AgentServer(const AgentServer&) = delete;
  AgentServer& operator=(const AgentServer&) = delete;
  ~AgentServer();

  const channel::ContactInfo& contact() const { return contact_; }
  int output_window() const { return nodes_.front().output_window; }

  void order(int agent, const channel::Order& order);
  void order(const std::vector<int>& agents, const channel::Order& order);
  void order_all(const channel::Order& order);

  // No agent will start any more daemons, so those who asked for one are told.
  void fail_remote_shells();

 private:
  struct Caller {
    enum class Role { stranger, agent, remote_shell };
    Role role = Role::stranger;
    int agent = -1;
    std::optional<channel::Connection> connection;
    std::optional<channel::order::StartDaemon> request;  // that waits for its agent
  };
  using Ticket = int;

  void take_call(os::Descriptor socket);
  void warn_of_silence(int agent);
  void accept_from_network();
  void close_port();
  void hear(Ticket ticket, std::string_view bytes);
  void greet(Ticket ticket, const channel::Hello& hello);
  void start_daemon(Ticket ticket, channel::order::StartDaemon request);
  void end_remote_shell(Ticket ticket, int status);
  void hang_up(Ticket ticket);

  os::EventLoop& loop_;
  Handlers handlers_;
  Admission admission_;
  channel::ContactInfo contact_;
  channel::SharedFrame setup_;
  std::vector<NodeSpec> nodes_;
  os::Descriptor local_listener_;
  os::Listener port_;
  std::map<Ticket, Caller> callers_;
  std::deque<Ticket> strangers_;  // the oldest first; some may have left or been admitted since
  std::vector<channel::Connection*> agents_;
  std::multimap<int, Ticket> awaiting_agent_;
  Ticket last_ticket_ = 0;
  std::vector<std::string> silent_;  // not yet spoken of
};

}  // namespace instep::run
