// The processes by which mpirun starts a launch's agents: srun, ssh, or the agent itself.
#pragma once

#include <list>

#include "channel/contact_info.h"
#include "model/facts.h"
#include "mpirun/plan/plan.h"
#include "mpirun/run/agent_roster.h"
#include "os/held_thread.h"
#include "os/subprocess.h"

namespace instep::run {

class AgentStarters {
 public:
  struct Handlers {
    std::function<void(const Starter&)> began;
    std::function<void(bool is_err, std::string_view line)> line;
    std::function<void(const Starter&, int status)> ended;
  };

  AgentStarters(os::EventLoop& loop, os::Children& children, const Facts& facts, const Plan& plan,
                Handlers handlers)
      : loop_(loop),
        children_(children),
        facts_(facts),
        plan_(plan),
        handlers_(std::move(handlers)) {}

  // The plan's own agents, and later those on more nodes for a spawn. Both throw Error.
  void start_planned(const channel::ContactInfo& contact);
  void start_more(const std::vector<int>& agents, const channel::ContactInfo& contact);

  void signal_all(int number);
  void hold_output(bool is_err, bool held);
  // Quirk::srun_sigterm: from when a step has begun until its agents have left.
  void shield_srun(bool shields);

 private:
  struct Running {
    Starter starter;
    std::optional<os::Subprocess> process;
    std::optional<os::HeldThread> signal_thread;
  };

  void start_without_step(const std::vector<int>& agents, const channel::ContactInfo& contact,
                          bool is_for_spawn);
  void run(Starter starter, const Command& command, channel::ContactInfo contact);

  os::EventLoop& loop_;
  os::Children& children_;
  const Facts& facts_;
  const Plan& plan_;
  Handlers handlers_;
  std::list<Running> running_;
};

}  // namespace instep::run
