#pragma once

#include <map>
#include <optional>
#include <set>

#include "mpirun/plan/plan.h"
#include "mpirun/run/exit_policy.h"
#include "mpirun/run/running_clock.h"

namespace instep::run {

// A launch as a state machine: when the ranks are signalled, when it is over, and with what
// outcome. It is the same on every route, and makes no system call. An agent is known by the
// position of its node in the plan.
class Supervisor {
 public:
  class Actions {
   public:
    virtual ~Actions() = default;
    virtual void order(int agent, const channel::Order& order) = 0;
    virtual void order_all(const channel::Order& order) = 0;
    virtual void after(std::chrono::milliseconds delay, std::function<void()> callback) = 0;
    virtual void say(std::string_view what, std::string_view advice) = 0;
    virtual void stop_input() = 0;
    // Prints where the ranks are, and calls back in bounded time.
    virtual void show_ranks(const StackQuery& query, std::function<void()> then) = 0;
    // srun, or the one agent where there is no step.
    virtual void signal_step(int number) = 0;
    virtual void signal_vendor(int number) = 0;
    // Stops this process, as Ctrl-Z would.
    virtual void stop_self() = 0;
    virtual bool is_output_waiting() = 0;
  };

  enum class Sender { user, terminal, slurm };

  Supervisor(Actions& actions, const Facts& facts, const Plan& plan);

  void start();

  void agent_joined(int agent);
  void hear(int agent, const channel::Report& report);
  // `code` is errno's, or 0 if it closed the connection.
  void agent_lost(int agent, int code);

  void signalled(int number, Sender sender);
  void set_suspended(bool suspended) { clock_.set_suspended(suspended); }
  void output_failed(const std::string& place, int code);
  // A part of instep on a node could not reach us.
  void complained(const Error& error);

  // srun has said so, in `line`.
  void task_failed(std::string_view line);
  void step_ran_out_of_memory() { policy_.step_ran_out_of_memory(); }
  void step_ended(int status);
  void vendor_ended(int status);

  // Says why the launch has failed, if it has, once.
  void announce();

  bool is_ending() const { return ending_; }
  bool has_any_agent() const { return joined_ > 0; }
  // srun ended by itself before any agent called.
  bool step_never_started() const { return step_never_started_; }
  bool has_finished() const { return abandoned_ || (open_ == 0 && !step_runs_ && !vendor_runs_); }
  // The user wants out, even at the cost of output that a reader has not taken.
  bool is_out_of_patience() const { return out_of_patience_; }
  const ExitPolicy& policy() const { return policy_; }

 private:
  struct AgentState {
    bool has_joined = false;
    bool is_open = false;
    std::vector<RankId> running;
  };

  void on_ended(int agent, const channel::report::Ended& ended);
  void close_agent(int agent);
  void fail(int status, std::string message, std::string advice, bool is_loss = false);
  void react(ExitPolicy::Reaction reaction);
  void time_out(const Error& error, bool shows_stacks);
  void watch_for_stall(int quiet_seconds);
  void end(int signal, std::chrono::milliseconds patience);
  void on_grace_over();
  void kill_ranks();
  void give_up_on_the_silent();
  void wait_for_step();
  void abandon();
  void on_signal_from_slurm(int number);
  void on_ranks_signalled(int number);
  void deliver(int number, bool ranks_have_it);
  bool is_cancelled() const;
  std::chrono::seconds grace() const { return std::chrono::seconds(plan_.spec.grace_seconds); }
  std::string nodes_where(bool (*is_named)(const AgentState&)) const;

  Actions& actions_;
  const Facts& facts_;
  const Plan& plan_;
  const LaunchShape& shape_ = plan_.spec.shape;
  RunningClock clock_;
  ExitPolicy policy_;
  std::vector<AgentState> agents_;
  int expected_ = 0;
  int joined_ = 0;
  int open_ = 0;
  int living_ranks_ = 0;
  bool step_runs_;
  bool vendor_runs_;
  std::optional<channel::order::Terminate> terminate_;
  std::set<std::string> warned_;
  std::set<int> seen_from_slurm_;     // signals that have ever reached the ranks' step
  std::map<int, int> fresh_in_step_;  // those that have just now
  bool saw_output_ = false;
  bool ending_ = false;
  bool killed_ = false;
  bool interrupted_ = false;
  bool timed_out_ = false;
  bool has_loss_ = false;
  bool stopped_ranks_ = false;
  bool step_never_started_ = false;
  bool out_of_patience_ = false;
  bool abandoned_ = false;
  bool announced_ = false;
};

}  // namespace instep::run
