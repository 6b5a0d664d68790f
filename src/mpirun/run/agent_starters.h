// The processes by which mpirun starts a launch's agents: srun, ssh, or the agent itself.
#pragma once

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <list>

#include "channel/contact_info.h"
#include "mpi/workarounds.h"
#include "mpirun/plan/route.h"
#include "mpirun/run/agent_roster.h"
#include "os/network.h"
#include "os/own_process.h"
#include "os/subprocess.h"

namespace instep::run {

// Keeps one thread of a child from running, while the others go on. SIGCONT does not release it.
class HeldThread : boost::noncopyable {
 public:
  // The thread that waits for the process's signals with sigwait, if it has one.
  explicit HeldThread(int pid) {
    for (const int thread : os::threads_of(pid)) {
      if (!os::process_file(pid, fmt::format("task/{}/syscall", thread))
               .starts_with(std::to_string(SYS_rt_sigtimedwait) + " ") ||
          ptrace(PTRACE_SEIZE, thread, 0, 0) != 0)
        continue;
      ptrace(PTRACE_INTERRUPT, thread, 0, 0);
      // Only a thread that has stopped can be let go.
      siginfo_t stop{};
      waitid(P_PID, thread, &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL);
      thread_ = thread;
      return;
    }
  }

  ~HeldThread() {
    if (thread_ != 0) ptrace(PTRACE_DETACH, thread_, 0, 0);
  }

 private:
  int thread_ = 0;
};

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
  void start_planned(const channel::ContactInfo& contact) {
    const std::vector<int> agents = nodes_with_ranks(plan_);
    plan_.step ? run({plan_.spec.agent_start, agents}, *plan_.step, contact)
               : start_without_step(agents, contact, false);
  }

  void start_more(const std::vector<int>& agents, const channel::ContactInfo& contact) {
    if (!facts_.job) return start_without_step(agents, contact, true);
    run({AgentStart::as_task, agents, true}, plan::step_for_agents(facts_, plan_, agents), contact);
  }

  void signal_all(int number) {
    shield_srun(false);
    for (const Running& entry : running_) {
      if (entry.process) entry.process->send(number);
    }
  }

  void hold_output(bool is_err, bool held) {
    for (Running& entry : running_) {
      if (entry.process) entry.process->hold(is_err, held);
    }
  }

  // Workaround::srun_sigterm: from when a step has begun until its agents have left.
  void shield_srun(bool shields) {
    for (Running& entry : running_) {
      if (!shields) {
        entry.signal_thread.reset();
      } else if (is_on(plan_.spec, Workaround::srun_sigterm) && !entry.signal_thread &&
                 entry.process) {
        entry.signal_thread.emplace(entry.process->pid());
      }
    }
  }

 private:
  struct Running {
    Starter starter;
    std::optional<os::Subprocess> process;
    std::optional<HeldThread> signal_thread;
  };

  void start_without_step(const std::vector<int>& agents, const channel::ContactInfo& contact,
                          bool is_for_spawn) {
    for (const int agent : agents) {
      channel::ContactInfo own = contact;
      own.node = plan_.nodes[agent].name;
      if (own.node == facts_.machine.name) {
        run({AgentStart::as_child, {agent}, is_for_spawn}, {{facts_.machine.agent}}, own);
      } else {
        own.hosts = os::host_addresses(false);
        own.hosts.insert(own.hosts.begin(), os::host_name());
        run({AgentStart::by_ssh, {agent}, is_for_spawn}, plan::remote_shell_for(facts_, own.node),
            own);
      }
    }
  }

  void run(Starter starter, const Command& command, channel::ContactInfo contact) {
    contact.start = starter.how;
    const std::string text = channel::to_text(contact);
    Environment environment = plan_.environment.variables;
    // srun must not get a terminal's signals, since it would kill its tasks. In place in a job, the
    // agent stays in our group, which is all that proctrack/pgid suspends.
    os::Subprocess::Options options{.own_group = has_step(starter.how) || !plan_.spec.in_job,
                                    .reads_our_input = plan_.spec.slurm_takes_input,
                                    .signal_when_left = 0};
    if (starter.how == AgentStart::by_ssh) {
      // It may ask for a password. The key goes by its input, since anyone can read a command line.
      options = {.own_group = false, .signal_when_left = SIGTERM, .input = text};
    } else {
      environment[channel_variable] = text;
    }
    Running& entry = running_.emplace_back();
    entry.starter = std::move(starter);
    entry.process.emplace(loop_, children_, command, environment, options,
                          os::Subprocess::Handlers{handlers_.line, [this, &entry](int status) {
                                                     handlers_.ended(entry.starter, status);
                                                   }});
    handlers_.began(entry.starter);
  }

  os::EventLoop& loop_;
  os::Children& children_;
  const Facts& facts_;
  const Plan& plan_;
  Handlers handlers_;
  std::list<Running> running_;
};

// scancel --signal and sbatch --signal reach only a job's steps. So ranks that run in place have a
// step beside them, whose one task tells mpirun of each signal.
class SignalStep {
 public:
  // Runs the loop until the task listens, srun has failed, or a short while has passed.
  SignalStep(os::EventLoop& loop, os::Children& children, const Plan& plan,
             const std::function<void(int number)>& signalled)
      : srun_(loop, children, plan.signal_step.value(), plan.signal_steps_variables,
              {.signal_when_left = 0, .keeps_input_open = true},
              {[this, signalled](bool is_err, std::string_view line) {
                 const auto number = to_integer(line.substr(0, line.find('\n')));
                 if (is_err || !number) return;
                 is_awaited_ = false;
                 if (number > 0) signalled(static_cast<int>(*number));
               },
               [this](int /*status*/) { is_awaited_ = false; }}) {
    loop.after(std::chrono::seconds(2), [this] { is_awaited_ = false; });
    while (is_awaited_) loop.run_once();
  }

 private:
  bool is_awaited_ = true;
  os::Subprocess srun_;
};

}  // namespace instep::run
