#include "mpirun/run/signal_router.h"

#include "mpi/wrappers.h"

namespace instep::run {
namespace {

// A signal that may be for mpirun alone is held this long, in case the step gets it too.
constexpr std::chrono::milliseconds brief_hold(500);

bool ends_launch(int number) {
  return number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT;
}

bool input_goes_to_debugger(const LaunchSpec& spec) {
  int first = 0;
  return std::ranges::any_of(spec.programs, [&](const Program& program) {
    const int start = std::exchange(first, first + program.count);
    return mpi::is_interactive_debugger(program.argv) &&
           std::ranges::any_of(spec.input_ranks, [&](const RankRange& readers) {
             return readers.first < first && readers.last >= start;
           });
  });
}

bool take_oldest(std::set<int>& waiting) {
  return !waiting.empty() && waiting.extract(waiting.begin());
}

}  // namespace

void SignalRouter::mpirun_signalled(int number, Sender sender) {
  if (is_slurm(sender)) return slurm_signalled_mpirun(number, sender);
  // In place in a job, the ranks are in our process group.
  const bool ranks_have_it =
      spec_.in_job && spec_.agent_start == AgentStart::as_child && sender == Sender::terminal;
  if (number == SIGTSTP) {
    has_stopped_ranks_ = true;
    actions_.order_all(channel::order::Signal{SIGSTOP});
    actions_.stop_self();
  } else if (number == SIGCONT) {
    continue_ranks();
  } else if (number == SIGINT && sender == Sender::terminal && input_goes_to_debugger(spec_)) {
    // It interrupts its program itself.
    if (!ranks_have_it) actions_.order_all(channel::order::Signal{SIGINT, true});
  } else {
    deliver(number, ranks_have_it);
  }
}

// Whether Slurm has signalled the ranks' step too, only their agents can tell.
void SignalRouter::slurm_signalled_mpirun(int number, Sender sender) {
  if (number == SIGTSTP || number == SIGCONT) {
    actions_.set_suspended(number == SIGTSTP);
    if (number == SIGCONT) continue_ranks();
  } else if (sender == Sender::slurm && has_step(spec_.agent_start)) {
    deliver(number, false);
  } else if (take_oldest(in_step_[number])) {
    deliver(number, true);
  } else {
    in_mpirun_[number].insert(++last_serial_);
    actions_.after(brief_hold, [this, number, serial = last_serial_] {
      if (in_mpirun_[number].erase(serial) > 0) deliver(number, false, true);
    });
  }
}

void SignalRouter::step_signalled(int agent, int number) {
  if (number == SIGTSTP || number == SIGCONT) return actions_.set_suspended(number == SIGTSTP);
  // Every agent reports each signal, and the first to do so speaks for all.
  if (++counts_[{number, agent}] <= most_[number]) return;
  ++most_[number];
  if (take_oldest(in_mpirun_[number])) return deliver(number, true);
  in_step_[number].insert(++last_serial_);
  actions_.after(channel::slurm_signal_spread,
                 [this, number, serial = last_serial_] { in_step_[number].erase(serial); });
}

void SignalRouter::deliver(int number, bool ranks_have_it, bool may_have_twin) {
  if (ends_launch(number)) {
    actions_.interrupt(number, ranks_have_it);
  } else if (!ranks_have_it) {
    actions_.order_all(channel::order::Signal{.number = number, .may_have_twin = may_have_twin});
  }
}

void SignalRouter::continue_ranks() {
  if (std::exchange(has_stopped_ranks_, false)) actions_.order_all(channel::order::Signal{SIGCONT});
}

}  // namespace instep::run
