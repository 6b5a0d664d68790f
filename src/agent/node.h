#pragma once

#include <list>

#include "agent/evidence_gatherer.h"
#include "agent/last_look.h"
#include "agent/task_starter.h"
#include "agent/transport_watch.h"
#include "agent/world_starter.h"
#include "diagnose/stacks/capture/crash_tracer.h"

namespace instep::agent {

// Joins the Agent to the node: it carries out the launcher's orders, and brings the Agent the news
// of helpers, signals and children.
class Node final : private Agent::Actions {
 public:
  Node(os::EventLoop& loop, const Assignment& assignment, os::Descriptor listener, Send send);
  ~Node() override;

  void start();
  void handle(const channel::Order& order);
  void launcher_lost();

  // Ask after each turn of the loop.
  bool has_finished();

  // Lets the helpers go, and returns how the agent should end if it is Slurm's task.
  Ending leave();

 private:
  void report(const channel::Report& report) override;
  void after(std::chrono::milliseconds delay, std::function<void()> callback) override {
    context_.loop.after(delay, std::move(callback));
  }
  void signal_ranks(int number) override;
  bool has_processes() override { return !processes().empty(); }
  bool is_exiting(int pid) override { return os::process_is_exiting(pid); }
  bool has_open_streams() override { return ranks_.has_open_streams(); }
  void close_streams_when_dry() override { ranks_.close_streams_when_dry(); }

  std::vector<int> processes();
  void accept_helpers();
  void hear(HelperLink& helper, channel::FromHelper&& message);
  void hear(const wireup::Message& message);
  // Now, or once the ranks' variables are known. Not if the launch is ending by then.
  void start_when_ready(const std::function<void()>& work);

  void handle_signal(const channel::order::Signal& order);
  void pass_on(int number, const std::function<void()>& signal);
  void on_step_daemon_lost();
  void on_signal(const os::Signal& signal);
  void attempt(const std::function<void()>& work);

  NodeContext context_;
  Agent agent_{*this, context_.assignment};
  ExecBuilder builder_{context_};
  os::Descriptor listener_;
  std::list<HelperLink> helpers_;
  Inspector inspector_{context_};
  LastLook last_look_{context_, inspector_};
  EvidenceGatherer evidence_{context_, inspector_};
  stacks::CrashTracer tracer_{context_.children,
                              [this](TracedCrash crash) { evidence_.on_crash(std::move(crash)); }};
  TransportWatch transport_{context_};
  Ranks ranks_{context_, agent_, builder_.binder()};
  WireupClient client_{context_, agent_};
  WorldStarter worlds_{context_, client_, builder_, ranks_};
  TaskStarter tasks_{context_, client_, builder_, ranks_};
  std::vector<std::function<void()>> held_;  // until the ranks' variables are known
  os::Descriptor port_reservation_;
  os::SignalWatch signals_;
  std::optional<os::ParentWatch> parent_;
};

}  // namespace instep::agent
