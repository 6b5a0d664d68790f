// instep-rank, the helper on the srun route. As Slurm's task it is a rank's parent, and ends as the
// rank did. It decides nothing.
#include <fcntl.h>
#include <unistd.h>

#include "channel/connection.h"
#include "channel/messages.h"
#include "diagnose/stacks/capture/crash_tracer.h"
#include "diagnose/stacks/capture/stack_snapshot.h"
#include "model/overloaded.h"
#include "os/own_process.h"
#include "rank/rank.h"

namespace instep::rank {
namespace {

namespace says = channel::from_helper;

class Helper {
 public:
  explicit Helper(FoundAgent agent)
      : own_agent_(agent.child),
        agent_(
            loop_, std::move(agent.socket), channel::longest_order,
            {[this](std::string_view bytes) { handle(channel::decode<channel::ToHelper>(bytes)); },
             [](int /*code*/) {}}) {
    if (own_agent_ == 0) return;
    children_.watch(own_agent_, [this](const os::Reaped&) { own_agent_ = 0; });
    children_.on_change([this](int pid) {
      if (pid != own_agent_) return;
      os::if_left_stopped(loop_, pid, [pid] {
        os::print_warning(os::stop_warning("the agent", pid, os::host_name()));
      });
    });
  }

  Ending run(const says::Arrival& arrival, std::vector<os::Descriptor> pmi) {
    agent_.enclose(std::move(pmi));
    say(arrival);
    while (agent_.is_open()) loop_.run_once();
    if (!release_) {
      for (const int pid : os::descendants_of(getpid(), {own_agent_})) kill(pid, SIGKILL);
    }
    // Slurm kills what is left of a step when its last task ends.
    while (own_agent_ != 0) loop_.run_once();
    return release_.value_or(rank_ != 0 ? Ending{0, SIGKILL} : Ending{exit_status::refused});
  }

 private:
  void say(const channel::FromHelper& message) {
    channel::trace_message("sends", message, "to the agent");
    agent_.send(message);
  }

  void handle(const channel::ToHelper& order) {
    channel::trace_message("gets", order, "from the agent");
    std::visit(Overloaded{[this](const channel::ExecSpec& exec) { start(exec); },
                          [this](const channel::Look&) {
                            say(stacks::take_snapshots({rank_}, is_traced_).front());
                          },
                          [this](const channel::Release& release) {
                            release_ = release.ending;
                            agent_.close();
                          }},
               order);
  }

  void start(const channel::ExecSpec& exec) {
    try {
      rank_ = start_rank(exec, agent_.take_descriptors());
      is_traced_ = exec.is_traced;
      children_.watch(rank_, [this](const os::Reaped& rank) {
        say(says::Ended{rank.ending, rank.use});
      });
      say(says::Started{rank_});
    } catch (const Error& error) {
      say(says::NotStarted{error.status(), error.what(), error.advice()});
    }
  }

  void on_signal(const os::Signal& signal) {
    if (!os::is_from_own_group(signal)) {
      say(says::Signalled{signal.number, signal.sender == getppid()});
    }
  }

  int own_agent_;
  int rank_ = 0;
  bool is_traced_ = false;
  std::optional<Ending> release_;
  os::EventLoop loop_;
  os::Children children_{loop_};
  stacks::CrashTracer tracer_{children_, [this](TracedCrash crash) { say(std::move(crash)); }};
  channel::Connection agent_;
  os::SignalWatch signals_{loop_, os::signals_for_ranks(),
                           [this](const os::Signal& signal) { on_signal(signal); }};
  os::ParentWatch parent_{loop_, [this] { say(says::Orphaned{}); }};
};

std::vector<os::Descriptor> take_pmi_socket(const Environment& environment) {
  std::vector<os::Descriptor> sockets;
  const int number = to_int(value_of(environment, "PMI_FD"), -1);
  if (number > STDERR_FILENO && fcntl(number, F_SETFD, FD_CLOEXEC) == 0)
    sockets.emplace_back(number);
  return sockets;
}

// The task of mpirun's SignalStep. It prints 0, and then each signal's number, until its input
// ends.
int report_signals() {
  os::EventLoop loop;
  const auto say = [](int number) { os::write_all(STDOUT_FILENO, std::to_string(number) + "\n"); };
  const os::SignalWatch watch(loop, os::signals_for_ranks(),
                              [&](const os::Signal& signal) { say(signal.number); });
  bool has_ended = false;
  loop.on_readable(STDIN_FILENO, [&] { has_ended = true; });
  say(0);
  while (!has_ended) loop.run_once();
  return 0;
}

int run_helper() {
  const Environment environment = os::current_environment();
  os::block_all_signals();
  os::adopt_orphans();
  std::vector<os::Descriptor> pmi = take_pmi_socket(environment);
  Helper helper(find_agent(channel::contact_in(environment), environment));
  os::end_like(helper.run({environment}, std::move(pmi)));
}

}  // namespace

}  // namespace instep::rank

int main(int argc, char** /*argv*/) {
  return instep::os::run_main(argc > 1 ? instep::rank::report_signals : instep::rank::run_helper);
}
