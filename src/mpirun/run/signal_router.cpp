// The rules for passing signals on.
#include "mpirun/run/signal_router.h"

#include <csignal>

#include "mpi/wrappers.h"

namespace instep::run {
namespace {

// Slurm signals all of a job's steps within about this long.
constexpr std::chrono::milliseconds slurm_signal_spread(500);

}  // namespace

void SignalRouter::mpirun_signalled(int number, Sender sender) {
  if (sender == Sender::slurm) return slurm_signalled_mpirun(number);
  const bool ranks_have_it = spec_.shape.shares_process_group && sender == Sender::terminal;
  if (number == SIGTSTP) {
    has_stopped_ranks_ = true;
    actions_.order_all(channel::order::Signal{SIGSTOP});
    actions_.stop_self();
  } else if (number == SIGCONT) {
    continue_ranks();
  } else if (number == SIGINT && sender == Sender::terminal &&
             mpi::is_interactive_debugger(spec_.programs.front().argv)) {
    // It interrupts its program itself.
    if (!ranks_have_it) actions_.order_all(channel::order::Signal{SIGINT, true});
  } else {
    deliver(number, ranks_have_it);
  }
}

// Whether Slurm has signalled the ranks' step too, only their agents can tell.
void SignalRouter::slurm_signalled_mpirun(int number) {
  if (number == SIGTSTP || number == SIGCONT) {
    actions_.set_suspended(number == SIGTSTP);
    if (number == SIGCONT) continue_ranks();
  } else if (!spec_.shape.has_step) {
    deliver(number, spec_.slurm_signals_every_process);
  } else {
    actions_.after(slurm_signal_spread,
                   [this, number] { deliver(number, fresh_in_step_[number] > 0); });
  }
}

void SignalRouter::step_signalled(int number) {
  ++fresh_in_step_[number];
  actions_.after(2 * slurm_signal_spread, [this, number] { --fresh_in_step_[number]; });
  if (number == SIGTSTP || number == SIGCONT) actions_.set_suspended(number == SIGTSTP);
}

void SignalRouter::deliver(int number, bool ranks_have_it) {
  if (number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT) {
    actions_.interrupt(number, ranks_have_it);
  } else if (!ranks_have_it) {
    actions_.order_all(channel::order::Signal{number});
  }
}

void SignalRouter::continue_ranks() {
  if (std::exchange(has_stopped_ranks_, false)) actions_.order_all(channel::order::Signal{SIGCONT});
}

}  // namespace instep::run
