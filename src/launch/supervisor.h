#pragma once

#include <map>
#include <optional>
#include <set>

#include "launch/exit_policy.h"
#include "launch/input_pump.h"
#include "launch/line_formatter.h"
#include "launch/output_writer.h"
#include "launch/running_clock.h"
#include "os/signals.h"
#include "plan/plan.h"

namespace instep::launch {

// The ranks of a launch, wherever they are.
class Ranks {
 public:
  virtual ~Ranks() = default;
  virtual void start() = 0;
  virtual void obey(const Order& order) = 0;
  virtual void hold_output(bool held) = 0;
  virtual bool has_finished() = 0;
  // Stops waiting for ranks that do not answer.
  virtual void abandon() = 0;
  // Once they have finished, if they were in a step.
  virtual std::optional<int> srun_status() const = 0;
};

// The launcher's side of the srun and native routes: output, input, signals and the end.
class Supervisor {
 public:
  Supervisor(os::EventLoop& loop, const Request& request, const Plan& plan);

  void observe(const Event& event);

  // Text that is not a rank's, such as srun's own.
  void pass_on(bool is_err, std::string_view text) { output_.write({}, is_err, text); }

  // srun has seen a task fail. If that was a helper, killed, nothing else will tell us.
  void on_task_failure();

  // Runs the launch to its end, and returns its exit status.
  int run(Ranks& ranks);

 private:
  void take_turn();
  void react(ExitPolicy::Reaction reaction);
  void end(int signal, std::chrono::milliseconds grace);
  void kill_ranks();
  void on_signal(const os::Signal& signal);
  void on_signal_from_slurm(int number);
  void on_ranks_signalled(int number);
  void deliver(int number, bool ranks_have_it);
  void on_output_failure(const std::string& place, int code);
  void on_helper_finished();
  void say(std::string_view what, std::string_view advice = {});

  os::EventLoop& loop_;
  const Request& request_;
  const Plan& plan_;
  RunningClock clock_;
  os::SignalWatch signals_;
  ExitPolicy policy_;
  OutputWriter output_;
  LineFormatter lines_;
  InputPump input_;
  Ranks* ranks_ = nullptr;
  std::vector<Order> orders_;  // sent between turns, since events may arrive from inside obey()
  std::set<long long> notice_topics_;
  std::map<int, os::EventLoop::Clock::time_point> signalled_by_slurm_;
  int unfinished_helpers_;
  bool ending_ = false;
  bool killed_ = false;
  bool interrupted_ = false;
  bool timed_out_ = false;
  bool stopped_ranks_ = false;
  bool output_lost_ = false;
  bool out_of_patience_ = false;
};

}  // namespace instep::launch
