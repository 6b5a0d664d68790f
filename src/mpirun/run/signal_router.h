// Sees to it that each rank gets each signal once, whether it came from the user, a terminal or
// Slurm, and whoever else has had it.
#pragma once

#include <set>

#include "channel/messages.h"
#include "mpirun/run/running_clock.h"

namespace instep::run {

class SignalRouter {
 public:
  enum class Sender {
    user,
    terminal,
    slurm,         // to the batch step alone, as with scancel --batch or --full
    slurm_to_all,  // which may have signalled the ranks' step too
  };
  static bool is_slurm(Sender sender) { return sender >= Sender::slurm; }

  struct Actions {
    std::function<void(const channel::Order&)> order_all;
    RunningClock::Timer after;
    std::function<void(bool)> set_suspended;
    // Stops this process, as Ctrl-Z would.
    std::function<void()> stop_self;
    // For a signal that ends the launch.
    std::function<void(int number, bool ranks_have_it)> interrupt;
  };

  SignalRouter(const LaunchSpec& spec, Actions actions)
      : spec_(spec), actions_(std::move(actions)) {}

  void mpirun_signalled(int number, Sender sender);
  // An agent has seen Slurm signal the ranks' step.
  void step_signalled(int agent, int number);

 private:
  void slurm_signalled_mpirun(int number, Sender sender);
  void deliver(int number, bool ranks_have_it, bool may_have_twin = false);
  void continue_ranks();

  const LaunchSpec& spec_;
  Actions actions_;
  // By signal: each that has reached the step or mpirun and awaits its twin, by a serial number.
  std::map<int, std::set<int>> in_step_;
  std::map<int, std::set<int>> in_mpirun_;
  int last_serial_ = 0;
  std::map<std::pair<int, int>, int> counts_;  // by signal and agent
  std::map<int, int> most_;                    // the highest of those for each signal
  bool has_stopped_ranks_ = false;
};

}  // namespace instep::run
