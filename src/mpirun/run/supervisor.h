// The course of a launch: its phases, when the ranks are ended, and when it is over. It is the same
// for every shape, and makes no system call.
#pragma once

#include "mpirun/run/address_book.h"
#include "mpirun/run/agent_roster.h"
#include "mpirun/run/incident_log.h"
#include "mpirun/run/signal_router.h"

namespace instep::run {

struct Conclusion {
  Outcome outcome;
  std::vector<Cause> causes;
};

class Supervisor {
 public:
  // A launch only moves down this list, and may finish in any of them.
  enum class Phase {
    starting,     // no agent has called
    running,      //
    inspecting,   // its time is up, and the stacks are being taken
    terminating,  // the ranks have been told to end, and have their grace
    killing,      //
    abandoned,    // whatever is left is not waited for
  };

  // What the readers of our output have taken, and have yet to.
  struct Delivery {
    long long written_bytes = 0;
    long long waiting_bytes = 0;
  };

  class Actions {
   public:
    virtual ~Actions() = default;
    virtual void order(int agent, const channel::Order& order) = 0;
    virtual void order_all(const channel::Order& order) = 0;
    virtual void after(std::chrono::milliseconds delay, std::function<void()> callback) = 0;
    virtual void say(std::string_view what, std::string_view advice) = 0;
    virtual void entered(Phase phase) = 0;
    // Prints where the ranks are, and calls back in bounded time.
    virtual void show_ranks(const StackQuery& query, std::function<void()> then) = 0;
    virtual Hang hang() = 0;
    virtual void signal_starters(int number) = 0;
    virtual void stop_self() = 0;
    // At the kernel of each node whose agent is still there.
    virtual bool have_orders_arrived() = 0;
    virtual Delivery delivery() = 0;
    // Discards what is meant for the readers that have stalled, from now on.
    virtual void drop_stalled_output() = 0;
  };

  Supervisor(Actions& actions, const Facts& facts, const Plan& plan);

  void start();

  void agent_joined(int agent);
  void hear(int agent, const channel::Report& report);
  // `code` is errno's, or 0 if it closed the connection.
  void agent_lost(int agent, int code);

  void signalled(int number, SignalRouter::Sender sender);
  void set_suspended(bool suspended);
  void time_out(const Error& error, bool shows_stacks);
  // The reader of our output has had enough, as with `| head`.
  void pipe_closed();
  // A part of instep could not do its work.
  void complained(const Error& error);
  void hear_sruns_line(std::string_view line);
  // srun has said so, in `line`.
  void task_failed(std::string_view line);
  void step_ran_out_of_memory() { incidents_.step_ran_out_of_memory(); }
  // srun may be asleep, or starting after all. No agent may join from now on.
  void give_up_step();
  void starter_began(const Starter& starter);
  // Returns whether it has left a spawn without its agents, which the launch outlives.
  bool starter_ended(const Starter& starter, int status);
  // Timers that leave out the time in which the job is suspended.
  RunningClock& clock() { return clock_; }

  // Says why the launch has failed, if it has, once.
  void announce();
  // The outcome, with its causes in its words.
  Conclusion conclusion() const;

  bool is_ending() const { return phase_ >= Phase::terminating; }
  // The number of the launch's step; -1 if it has none.
  int step() const { return step_; }
  bool has_any_agent() const { return agents_.any_has_joined(); }
  bool have_agents_left() const { return agents_.count(AgentRoster::State::open) == 0; }
  bool has_lost_agent() const { return has_lost_agent_; }
  bool has_given_up_step() const { return has_given_up_step_; }
  // srun ended before any agent called, and nobody has asked for the launch to end.
  bool may_try_again() const { return (step_never_began_ || has_given_up_step_) && !was_cut_off(); }
  bool has_finished() const;
  const ExitPolicy& policy() const { return policy_; }

 private:
  // How far the user's wish to end the launch goes. `repeated` is worth losing output for.
  enum class Interrupt { none, fresh, once, repeated };

  // False if the launch is there already, or past it.
  bool enter(Phase phase);
  std::string describe_launch(RankId rank) const;
  void close_agent(int agent);
  void compare_addresses(int agent, const channel::report::Addresses& report);
  void blame_starter(const Starter& starter, int status);
  void fail(int status, std::string message, std::string advice, bool is_loss = false,
            const std::string& node = {});
  void blame_unstarted_nodes();
  void blame_absent_nodes();
  void react(ExitPolicy::Reaction reaction);
  void interrupt(int number, bool ranks_have_it);
  void watch_for_stall(int quiet_seconds, long long activity);
  void terminate(int signal, std::chrono::milliseconds patience);
  void terminate_for_checkpoint(int signal);
  void on_grace_over();
  void kill_ranks();
  void give_up_on_the_silent(long long activity);
  void watch_readers(Delivery before, bool has_said_so);
  void wait_for_epilog();
  void abandon();
  bool is_output_waiting() const { return actions_.delivery().waiting_bytes > 0; }
  // By the user or by a time limit, rather than by the ranks.
  bool was_cut_off() const { return interrupt_ != Interrupt::none || policy_.has_timed_out(); }
  std::chrono::seconds grace() const { return std::chrono::seconds(plan_.spec.grace_seconds); }

  Actions& actions_;
  const Facts& facts_;
  const Plan& plan_;
  RunningClock clock_;
  ExitPolicy policy_;
  IncidentLog incidents_;
  AgentRoster agents_;
  SignalRouter signals_;
  Phase phase_ = Phase::starting;
  int starters_ = 0;  // that are running
  int sruns_status_ = 0;
  int step_ = -1;
  std::optional<channel::order::MasterPort> master_port_;
  bool step_never_began_ = false;
  AddressBook addresses_;
  std::vector<int> awaiting_duplicates_;  // agents
  int unknown_addresses_;                 // the nodes with ranks that have yet to tell theirs
  bool has_given_up_step_ = false;
  bool awaits_checkpoint_ = false;  // for however long it takes
  int ranks_ended_by_us_ = 0;       // because of another's failure
  Interrupt interrupt_ = Interrupt::none;
  std::optional<channel::order::Terminate> terminate_;
  std::set<std::string> said_;       // the topics of what is said only once
  std::set<std::string> unstarted_;  // the nodes where srun could not start us
  std::string unstarted_line_;       // in which it last said so
  std::string dead_nodes_;           // as srun has named them
  bool has_lost_agent_ = false;
  bool is_overdue_ = false;  // some agent has been awaited for minutes
  std::map<int, long long> written_by_agent_;
  std::set<int> polled_;     // the agents that have yet to answer
  bool is_cut_off_ = false;  // a question to one of them has not reached its node
  long long activity_ = 0;   // counts the signs that ranks are at work
};

std::string_view name_of(Supervisor::Phase phase);

}  // namespace instep::run
