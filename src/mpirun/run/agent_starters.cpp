#include "mpirun/run/agent_starters.h"

#include <csignal>

#include "mpirun/plan/steps.h"
#include "os/network.h"
#include "os/own_process.h"
#include "quirks/quirks.h"

namespace instep::run {

void AgentStarters::start_planned(const channel::ContactInfo& contact) {
  const std::vector<int> agents = nodes_with_ranks(plan_);
  plan_.step ? run({plan_.spec.agent_start, agents}, *plan_.step, contact)
             : start_without_step(agents, contact, false);
}

void AgentStarters::start_more(const std::vector<int>& agents,
                               const channel::ContactInfo& contact) {
  if (!facts_.job) return start_without_step(agents, contact, true);
  run({AgentStart::as_task, agents, true}, plan::step_for_agents(facts_, plan_, agents), contact);
}

void AgentStarters::start_without_step(const std::vector<int>& agents,
                                       const channel::ContactInfo& contact, bool is_for_spawn) {
  for (const int agent : agents) {
    channel::ContactInfo own = contact;
    own.node = plan_.nodes[agent].name;
    if (own.node == facts_.machine.name) {
      run({AgentStart::as_child, {agent}, is_for_spawn}, {{facts_.machine.agent}}, own);
    } else {
      own.hosts = os::outward_addresses();
      own.hosts.insert(own.hosts.begin(), os::host_name());
      run({AgentStart::by_ssh, {agent}, is_for_spawn}, plan::remote_shell_for(facts_, own.node),
          own);
    }
  }
}

void AgentStarters::run(Starter starter, const Command& command, channel::ContactInfo contact) {
  contact.start = starter.how;
  const std::string text = channel::to_text(contact);
  Environment environment = plan_.environment.variables;
  // srun must not get a terminal's signals, since it would kill its tasks. In place in a job, the
  // agent stays in our group, which is all that proctrack/pgid suspends.
  os::Subprocess::Manner manner{.own_group = has_step(starter.how) || !plan_.spec.in_job,
                                .reads_our_input = plan_.spec.slurm_takes_input,
                                .signal_when_left = 0};
  if (starter.how == AgentStart::by_ssh) {
    // It may ask for a password. The key goes by its input, since anyone can read a command line.
    manner = {.own_group = false, .signal_when_left = SIGTERM, .input = text};
  } else {
    environment[channel_variable] = text;
  }
  Running& entry = running_.emplace_back();
  entry.starter = std::move(starter);
  entry.process.emplace(loop_, children_, command, environment, manner,
                        os::Subprocess::Handlers{handlers_.line, [this, &entry](int status) {
                                                   handlers_.ended(entry.starter, status);
                                                 }});
  handlers_.began(entry.starter);
}

void AgentStarters::signal_all(int number) {
  shield_srun(false);
  for (const Running& entry : running_) {
    if (entry.process) entry.process->send(number);
  }
}

void AgentStarters::hold_output(bool is_err, bool held) {
  for (Running& entry : running_) {
    if (entry.process) entry.process->hold(is_err, held);
  }
}

void AgentStarters::shield_srun(bool shields) {
  for (Running& entry : running_) {
    if (!shields) {
      entry.signal_thread.reset();
    } else if (is_on(plan_.spec, Quirk::srun_sigterm) && !entry.signal_thread && entry.process) {
      entry.signal_thread.emplace(entry.process->pid());
    }
  }
}

}  // namespace instep::run
