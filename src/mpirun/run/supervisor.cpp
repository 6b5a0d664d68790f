#include "mpirun/run/supervisor.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "model/overloaded.h"
#include "model/text.h"
#include "mpi/wrappers.h"
#include "os/report.h"
#include "slurm/hostlist.h"

namespace instep::run {
namespace {

namespace order = channel::order;
namespace report = channel::report;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr int status_after_kill = exit_status::signal_base + SIGKILL;
constexpr seconds wait_for_the_others(1);
constexpr seconds grace_after_failure(2);
constexpr seconds wait_after_kill(5);
constexpr seconds slow_start(15);
// A TaskEpilog runs before Slurm closes the step.
constexpr seconds slow_epilog(30);
constexpr seconds longest_epilog(300);
// Slurm signals all of a job's steps within about this long.
constexpr milliseconds slurm_signal_spread(500);

bool ends_launch(int signal) {
  return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT;
}

std::string name_ranks(const std::vector<RankId>& ranks) {
  std::vector<int> numbers;
  for (const RankId& id : ranks) {
    if (id.world == 0) numbers.push_back(id.rank);
  }
  std::sort(numbers.begin(), numbers.end());
  if (numbers.empty()) return "the agent";
  return (numbers.size() == 1 ? "rank " : "ranks ") + format_ranges(numbers);
}

}  // namespace

Supervisor::Supervisor(Actions& actions, const Facts& facts, const Plan& plan)
    : actions_(actions),
      facts_(facts),
      plan_(plan),
      clock_([&actions](milliseconds delay, RunningClock::Callback callback) {
        actions.after(delay, std::move(callback));
      }),
      policy_(facts.request.end, plan.spec.layout.size()),
      agents_(plan.nodes.size()),
      step_runs_(shape_.starts_agents()),
      vendor_runs_(shape_.has_vendor()) {
  for (const PlannedNode& node : plan.nodes) expected_ += node.has_agent ? 1 : 0;
}

void Supervisor::start() {
  if (const auto limit = facts_.request.end.timeout_seconds) {
    clock_.after(seconds(*limit), [this, limit] {
      time_out(os::time_limit_error(*limit), facts_.request.end.stacks_at_timeout);
    });
  }
  if (facts_.settings.stall_seconds.value) watch_for_stall(0);
  if (!shape_.has_step) return;
  clock_.after(slow_start, [this] {
    if (joined_ == expected_ || ending_ || !step_runs_) return;
    const auto is_missing = [](const AgentState& agent) { return !agent.has_joined; };
    actions_.say("waiting for Slurm to start the step on " + nodes_where(is_missing), {});
  });
}

std::string Supervisor::nodes_where(bool (*is_named)(const AgentState&)) const {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < agents_.size(); ++i) {
    if (plan_.nodes[i].has_agent && is_named(agents_[i])) names.push_back(plan_.nodes[i].name);
  }
  return slurm::compress_hostlist(names);
}

void Supervisor::agent_joined(int agent) {
  agents_[agent].has_joined = agents_[agent].is_open = true;
  ++joined_;
  ++open_;
  if (terminate_) actions_.order(agent, *terminate_);
  if (killed_) actions_.order(agent, order::Kill{});
  if (shape_.has_vendor() && !vendor_runs_) actions_.order(agent, order::Close{});
}

void Supervisor::hear(int agent, const channel::Report& report) {
  const std::string& node = plan_.nodes[agent].name;
  std::visit(
      Overloaded{
          [&](const report::Started& started) {
            agents_[agent].running.push_back(started.rank);
            ++living_ranks_;
            policy_.observe(started);
          },
          [&](const report::Output&) { saw_output_ = true; },
          [&](const report::Initialized& initialized) { react(policy_.observe(initialized)); },
          [&](const report::Aborted& aborted) { react(policy_.observe(aborted, node)); },
          [&](const report::Ended& ended) { on_ended(agent, ended); },
          [&](const report::Failed& failed) {
            has_loss_ |= failed.is_loss;
            react(policy_.observe(failed));
          },
          [&](const report::Signalled& signal) { on_ranks_signalled(signal.number); },
          [&](const report::Warning& warning) {
            const bool is_news = warning.topic.empty() || warned_.insert(warning.topic).second;
            if (is_news && !facts_.request.quiet) actions_.say("warning: " + warning.text, {});
          },
          [&](const report::Core& core) { policy_.observe(core); },
          [&](const report::Finished&) { close_agent(agent); },
          [](const auto& /*not about the launch's course*/) {},
      },
      report);
}

void Supervisor::on_ended(int agent, const report::Ended& ended) {
  living_ranks_ -= static_cast<int>(std::erase(agents_[agent].running, ended.rank));
  react(policy_.observe(ended, plan_.nodes[agent].name));
}

void Supervisor::close_agent(int agent) {
  agents_[agent].is_open = false;
  if (--open_ == 0 && joined_ == expected_ && shape_.has_step) wait_for_step();
}

void Supervisor::agent_lost(int agent, int code) {
  const std::vector<RankId> lost = std::exchange(agents_[agent].running, {});
  living_ranks_ -= static_cast<int>(lost.size());
  const std::string what = "lost " + name_ranks(lost) + " on " + plan_.nodes[agent].name;
  if (code == 0 || code == ECONNRESET) {
    fail(status_after_kill, what, "the step or instep-agent was killed there", true);
  } else {
    fail(exit_status::refused, what + ": the link to it failed: " + std::strerror(code),
         "the node or the network may be down; ranks that live there end by themselves", true);
  }
  close_agent(agent);
}

void Supervisor::fail(int status, std::string message, std::string advice, bool is_loss) {
  has_loss_ |= is_loss;
  react(policy_.observe(
      report::Failed{status, std::move(message), std::move(advice), ending_, is_loss}));
}

void Supervisor::complained(const Error& error) {
  if (!ending_) fail(error.status(), error.what(), error.advice());
}

// Helpers stay until their agent lets them go, so only one that never met it is news.
void Supervisor::task_failed(std::string_view line) {
  clock_.after(wait_for_the_others, [this, said = std::string(line)] {
    if (!ending_ && !policy_.has_failure() && policy_.running() > living_ranks_) {
      fail(exit_status::refused, "a task of the step ended before its rank began", said);
    }
  });
}

void Supervisor::step_ended(int status) {
  step_runs_ = false;
  step_never_started_ = joined_ == 0 && !ending_ && shape_.has_step;
  const auto fail_step = [this, status] {
    if (ending_ || (open_ == 0 && joined_ == expected_)) return;
    const auto is_unfinished = [](const AgentState& agent) {
      return agent.is_open || !agent.has_joined;
    };
    const char* name = shape_.has_step ? "srun" : "instep-agent";
    fail(joined_ > 0 && status != 0 ? status : exit_status::refused,
         joined_ == 0 ? name + (" did not start " + counted(policy_.running(), "rank"))
                      : name + (" ended with status " + std::to_string(status)) +
                            " before the ranks on " + nodes_where(is_unfinished) + " did",
         "any messages of its own are above; mpirun --doctor looks for the cause", joined_ > 0);
  };
  // What happened on the nodes says more, if it can still be heard.
  open_ == 0 ? fail_step() : clock_.after(wait_for_the_others, fail_step);
  if (vendor_runs_) actions_.signal_vendor(SIGTERM);
}

void Supervisor::vendor_ended(int status) {
  vendor_runs_ = false;
  actions_.order_all(order::Close{});
  const bool is_early = policy_.running() > living_ranks_;
  if (ending_ || (!is_early && (status == 0 || is_cancelled()))) return;
  fail(status != 0 ? status : exit_status::refused,
       quote(plan_.vendor->argv.front()) + " ended with status " + std::to_string(status) +
           (policy_.running() > 0 ? " before the ranks did" : ""),
       "any messages of its own are above; --explain shows how it was called", living_ranks_ > 0);
}

bool Supervisor::is_cancelled() const { return seen_from_slurm_.contains(SIGTERM); }

void Supervisor::react(ExitPolicy::Reaction reaction) {
  const auto end_for_failure = [this] {
    // Ranks that Slurm has told to end are left the time to do it well.
    is_cancelled() ? end(0, grace()) : end(SIGTERM, std::min(grace(), grace_after_failure));
  };
  if (ending_) return;
  if (reaction == ExitPolicy::Reaction::end_now) end_for_failure();
  if (reaction == ExitPolicy::Reaction::end_soon) {
    clock_.after(wait_for_the_others, [this, end_for_failure] {
      if (!ending_ && policy_.must_end_after_wait()) end_for_failure();
    });
  }
}

// It is said at once, since the ranks' output may be stuck.
void Supervisor::time_out(const Error& error, bool shows_stacks) {
  if (ending_ || std::exchange(timed_out_, true)) return;
  if (!policy_.has_failure()) actions_.say(error.what(), error.advice());
  policy_.overrule({error.status()});
  const auto end_ranks = [this] { end(facts_.request.end.timeout_signal, grace()); };
  const StackQuery query{shows_stacks, facts_.request.end.ranks_at_timeout};
  living_ranks_ > 0 && (query.stacks || query.processes) ? actions_.show_ranks(query, end_ranks)
                                                         : end_ranks();
}

void Supervisor::watch_for_stall(int quiet_seconds) {
  const int limit = facts_.settings.stall_seconds.value.value_or(0);
  if (quiet_seconds >= limit) {
    return time_out(
        Error("no rank has written anything for " + counted(limit, "second"),
              "raise --stall-timeout if the program is just quiet", exit_status::timed_out),
        true);
  }
  clock_.after(seconds(1), [this, quiet_seconds] {
    const bool is_quiet = !std::exchange(saw_output_, false) && !actions_.is_output_waiting();
    watch_for_stall(is_quiet && living_ranks_ > 0 ? quiet_seconds + 1 : 0);
  });
}

void Supervisor::end(int signal, milliseconds patience) {
  if (std::exchange(ending_, true)) return;
  terminate_ = {signal, policy_.first_failure()};
  actions_.order_all(*terminate_);
  actions_.stop_input();
  // With no agent to obey yet, srun itself has to give up on the step.
  if (joined_ == 0 && shape_.has_step) {
    actions_.signal_step(SIGTERM);
    // It does not while it waits for the controller.
    actions_.after(milliseconds(300), [this] {
      if (joined_ == 0 && step_runs_) actions_.signal_step(SIGKILL);
    });
  }
  if (joined_ == 0 && vendor_runs_) actions_.signal_vendor(SIGTERM);
  clock_.after(patience, [this] { on_grace_over(); });
}

void Supervisor::announce() {
  const Outcome outcome = policy_.outcome();
  if (!outcome.message.empty() && !std::exchange(announced_, true))
    actions_.say(outcome.message, outcome.advice);
}

void Supervisor::on_grace_over() {
  // Only a reader that has stopped keeps the launch from its end, and need not keep this back too.
  if (living_ranks_ == 0 && actions_.is_output_waiting()) announce();
  if (!killed_ && living_ranks_ > 0 && (interrupted_ || timed_out_ || is_cancelled())) {
    actions_.say("killing " + counted(living_ranks_, "rank") +
                     " that did not end in the grace of " +
                     counted(plan_.spec.grace_seconds, "second"),
                 "raise --grace if they need longer, as for a checkpoint");
  }
  kill_ranks();
}

void Supervisor::kill_ranks() {
  if (std::exchange(killed_, true)) return;
  actions_.order_all(order::Kill{});
  if (vendor_runs_) actions_.signal_vendor(SIGTERM);
  clock_.set_suspended(false);
  clock_.after(wait_after_kill, [this] { give_up_on_the_silent(); });
}

void Supervisor::give_up_on_the_silent() {
  out_of_patience_ |= interrupted_ || timed_out_;
  if (vendor_runs_) actions_.signal_vendor(SIGKILL);
  const bool awaits_epilog = open_ == 0 && joined_ == expected_ && !has_loss_;
  if (has_finished() || (awaits_epilog && !out_of_patience_)) return;
  // After a rank's failure its output is still owed to a slow reader.
  if (!out_of_patience_ && living_ranks_ == 0 &&
      (std::exchange(saw_output_, false) || actions_.is_output_waiting())) {
    return clock_.after(wait_after_kill, [this] { give_up_on_the_silent(); });
  }
  if (living_ranks_ > 0) {
    const auto has_ranks = [](const AgentState& agent) { return !agent.running.empty(); };
    const std::string what =
        "no answer from " + nodes_where(has_ranks) + ", where ranks may still run";
    const char* advice = "the node may be down, or a rank stuck in the kernel";
    // Slurm kills a step whose node has failed, and we hear of that on the other nodes first.
    if (!policy_.explain_loss(what, advice)) actions_.say(what, advice);
  }
  abandon();
}

void Supervisor::wait_for_step() {
  clock_.after(slow_epilog, [this] {
    if (!step_runs_) return;
    actions_.say(
        "warning: every rank has ended, but Slurm has not closed the step; a task epilog "
        "may be slow, or its controller or a slurmd down",
        {});
    clock_.after(longest_epilog - slow_epilog, [this] { abandon(); });
  });
}

void Supervisor::abandon() {
  abandoned_ = true;
  // srun's own guardian process then tells Slurm to kill the step.
  if (step_runs_) actions_.signal_step(SIGKILL);
}

void Supervisor::signalled(int number, Sender sender) {
  if (sender == Sender::slurm) return on_signal_from_slurm(number);
  if (number == SIGTSTP) {
    stopped_ranks_ = true;
    actions_.order_all(order::Signal{SIGSTOP});
    actions_.stop_self();
  } else if (number == SIGCONT) {
    if (std::exchange(stopped_ranks_, false)) actions_.order_all(order::Signal{SIGCONT});
  } else if (number == SIGINT && sender == Sender::terminal && !ending_ &&
             mpi::is_interactive_debugger(plan_.spec.programs.front().argv)) {
    // It interrupts its program itself. In place in a job, the terminal has signalled it.
    if (!shape_.shares_process_group) actions_.order_all(order::Signal{SIGINT, true});
  } else {
    // Ranks that run in place in a job are in our process group, which the terminal signals whole.
    deliver(number, shape_.shares_process_group && sender == Sender::terminal);
  }
}

// Slurm has signalled our step. Whether it has signalled the ranks' too, only they can tell.
void Supervisor::on_signal_from_slurm(int number) {
  if (number == SIGTSTP || number == SIGCONT) {
    clock_.set_suspended(number == SIGTSTP);
    if (number == SIGCONT && std::exchange(stopped_ranks_, false))
      actions_.order_all(order::Signal{SIGCONT});
    return;
  }
  if (!shape_.has_step) return deliver(number, plan_.spec.slurm_signals_every_process);
  actions_.after(slurm_signal_spread,
                 [this, number] { deliver(number, fresh_in_step_[number] > 0); });
}

void Supervisor::on_ranks_signalled(int number) {
  seen_from_slurm_.insert(number);
  ++fresh_in_step_[number];
  actions_.after(2 * slurm_signal_spread, [this, number] { --fresh_in_step_[number]; });
  if ((number == SIGTSTP && !killed_) || number == SIGCONT) clock_.set_suspended(number == SIGTSTP);
}

void Supervisor::deliver(int number, bool ranks_have_it) {
  if (!ends_launch(number)) {
    if (!ranks_have_it) actions_.order_all(order::Signal{number});
    return;
  }
  clock_.set_suspended(false);
  out_of_patience_ |= has_finished();
  if (std::exchange(interrupted_, true) && number == SIGINT) return kill_ranks();
  if (killed_) clock_.after(wait_after_kill, [this] { give_up_on_the_silent(); });
  if (!ending_) policy_.interrupt(number);
  end(ranks_have_it ? 0 : number, grace());
}

void Supervisor::output_failed(const std::string& place, int code) {
  if (code == EPIPE) {
    // The reader has had enough, as with `| head`. Like any program, we end without a word.
    policy_.overrule({exit_status::signal_base + SIGPIPE});
    return end(SIGTERM, grace_after_failure);
  }
  policy_.overrule({exit_status::refused,
                    "cannot write the ranks' output to " + place + ": " + std::strerror(code),
                    "output was lost, so the launch was ended"});
  end(SIGTERM, grace());
}

}  // namespace instep::run
