// Sees to it that each rank gets each signal once, whether it came from the user, a terminal or
// Slurm, and whoever else has had it.
#pragma once

#include <functional>
#include <map>

#include "channel/messages.h"
#include "mpirun/run/running_clock.h"

namespace instep::run {

class SignalRouter {
 public:
  enum class Sender { user, terminal, slurm };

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
  void step_signalled(int number);

 private:
  void slurm_signalled_mpirun(int number);
  void deliver(int number, bool ranks_have_it);
  void continue_ranks();

  const LaunchSpec& spec_;
  Actions actions_;
  std::map<int, int> fresh_in_step_;  // signals that have reached the step just now
  bool has_stopped_ranks_ = false;
};

}  // namespace instep::run
