#include "mpirun/run/supervisor.h"

#include <cerrno>
#include <cstring>

#include "diagnose/causes/causes.h"
#include "model/overloaded.h"
#include "slurm/srun_messages.h"

namespace instep::run {
namespace {

namespace order = channel::order;
namespace report = channel::report;
using std::chrono::milliseconds;
using std::chrono::seconds;
using AgentState = AgentRoster::State;

constexpr seconds wait_for_the_others(1);
constexpr seconds grace_after_failure(2);
constexpr seconds wait_after_kill(5);
constexpr seconds slow_start(15);
constexpr seconds long_wait(30);
// Before the libraries and Slurm's plugins tire of waiting in MPI_Init.
constexpr seconds overdue_start(120);
// A TaskEpilog runs before Slurm closes the step.
constexpr seconds slow_epilog(30);
constexpr seconds longest_epilog(300);
// timeout(1) signals its child and then its whole group, which is one wish and not two.
constexpr milliseconds echo_of_a_signal(100);

std::string advice_on_absent(const std::string& nodes, bool in_job) {
  return "any message from there is above; the node or its network may be down" +
         (in_job ? "\nto leave it out, submit with --exclude=" + nodes : "");
}

std::string name_ranks(const std::vector<RankId>& ranks) {
  std::vector<int> numbers;
  for (const RankId& id : ranks) {
    if (id.world == 0) numbers.push_back(id.rank);
  }
  std::ranges::sort(numbers);
  if (numbers.empty()) return "the agent";
  return (numbers.size() == 1 ? "rank " : "ranks ") + format_ranges(numbers);
}

}  // namespace

std::string_view name_of(Supervisor::Phase phase) {
  constexpr std::string_view names[] = {"starting",    "running", "inspecting",
                                        "terminating", "killing", "abandoned"};
  return names[static_cast<int>(phase)];
}

Supervisor::Supervisor(Actions& actions, const Facts& facts, const Plan& plan)
    : actions_(actions),
      facts_(facts),
      plan_(plan),
      clock_(std::bind_front(&Actions::after, &actions)),
      policy_(facts.request.end, plan.endings, plan.spec.layout.size()),
      incidents_(facts),
      agents_(plan.nodes),
      signals_(plan.spec,
               {[&actions](const channel::Order& order) { actions.order_all(order); },
                std::bind_front(&Actions::after, &actions),
                [this](bool suspended) { set_suspended(suspended); },
                [&actions] { actions.stop_self(); },
                [this](int number, bool ranks_have_it) { interrupt(number, ranks_have_it); }}),
      unknown_addresses_(agents_.count(AgentState::awaited)) {}

bool Supervisor::enter(Phase phase) {
  if (phase_ >= phase) return false;
  actions_.entered(phase_ = phase);
  return true;
}

bool Supervisor::has_finished() const {
  return phase_ == Phase::abandoned || (have_agents_left() && starters_ == 0);
}

void Supervisor::set_suspended(bool suspended) {
  clock_.set_suspended(suspended && phase_ < Phase::killing);
}

// Starting and running.

void Supervisor::start() {
  actions_.entered(phase_);
  if (const auto limit = facts_.request.end.timeout_seconds) {
    clock_.after(seconds(*limit), [this, limit] {
      time_out(os::time_limit_error(*limit), facts_.request.end.stacks_at_timeout);
    });
  }
  if (facts_.settings.stall_seconds.value) watch_for_stall(0, activity_);
  actions_.after(slow_start, [this] {
    if (agents_.count(AgentState::awaited) == 0 || is_ending() || starters_ == 0) return;
    actions_.say((has_step(plan_.spec.agent_start) ? "waiting for Slurm to start the step on "
                                                   : "waiting for the launch to start on ") +
                     agents_.nodes_that_are(AgentState::awaited),
                 {});
    clock_.after(overdue_start - slow_start, [this] { is_overdue_ = true; });
  });
}

void Supervisor::agent_joined(int agent) {
  agents_.move(agent, AgentState::open);
  enter(Phase::running);
  if (master_port_) actions_.order(agent, *master_port_);
  if (terminate_) actions_.order(agent, *terminate_);
  if (phase_ >= Phase::killing) actions_.order(agent, order::Kill{});
  if (!unstarted_.empty()) blame_unstarted_nodes();
}

void Supervisor::hear(int agent, const channel::Report& report) {
  const std::string& node = plan_.nodes[agent].name;
  std::visit(
      Overloaded{
          [&](const report::Started& started) {
            agents_.rank_started(agent, started.rank);
            step_ = std::max(step_, started.step);
            policy_.observe(started);
          },
          [&](const report::Output&) { ++activity_; },
          [&](const report::Initialized& initialized) { react(policy_.observe(initialized)); },
          [&](const report::Addresses& addresses) { compare_addresses(agent, addresses); },
          [&](const order::MasterPort& port) { actions_.order_all(master_port_.emplace(port)); },
          [&](const report::Aborted& aborted) { react(policy_.observe(aborted, node)); },
          [&](const report::Ended& ended) {
            agents_.rank_ended(agent, ended.rank);
            incidents_.observe(ended, node);
            react(policy_.observe(ended, node));
          },
          [&](const report::Failed& failed) { react(policy_.observe(failed, node)); },
          [&](const report::Signalled& signal) {
            policy_.observe(signal);
            if (signal.number == SIGTERM) incidents_.slurm_sent_sigterm();
            signals_.step_signalled(agent, signal.number);
          },
          [&](const report::Warning& warning) {
            const bool is_first = warning.topic.empty() || said_.insert(warning.topic).second;
            if (is_first && !facts_.request.quiet) actions_.say("warning: " + warning.text, {});
          },
          [&](const NodeEvidence& evidence) { incidents_.observe(evidence); },
          [&](const report::Progress& progress) {
            polled_.erase(agent);
            if (std::exchange(written_by_agent_[agent], progress.written_bytes) !=
                progress.written_bytes)
              ++activity_;
          },
          [&](const report::Finished&) { close_agent(agent); },
          [](const auto& /*not about the launch's course*/) {},
      },
      report);
}

void Supervisor::compare_addresses(int agent, const report::Addresses& report) {
  if (plan_.nodes[agent].ranks == 0) return;
  addresses_.add(plan_.nodes[agent].name, report.interfaces);
  if (report.waits) awaiting_duplicates_.push_back(agent);
  if (--unknown_addresses_ > 0) return;
  const std::vector<DuplicateAddress> found = addresses_.duplicates();
  const order::Duplicates duplicates{map_list(found, &DuplicateAddress::address)};
  for (const int waiter : awaiting_duplicates_) actions_.order(waiter, duplicates);
  if (awaiting_duplicates_.empty() && !facts_.library.is_unused) incidents_.note_duplicates(found);
}

void Supervisor::watch_for_stall(int quiet_seconds, long long activity) {
  const int limit = facts_.settings.stall_seconds.value.value_or(0);
  if (quiet_seconds >= limit) {
    return time_out(
        Error("no rank has written anything for " + counted(limit, "second"),
              "raise --stall-timeout if the program is just quiet", exit_status::timed_out),
        true);
  }
  // Ranks may write only to files. The agents are asked seldom, and once more just in time.
  if (quiet_seconds % std::max(limit / 10, 1) == 0 || quiet_seconds == limit - 1) {
    for (int agent = 0; agent < std::ssize(plan_.nodes); ++agent) {
      if (agents_.state_of(agent) == AgentState::open && polled_.insert(agent).second)
        actions_.order(agent, order::Poll{});
    }
  }
  clock_.after(seconds(1), [this, quiet_seconds, activity] {
    // Nothing is known of a node that has been cut off, until it answers again.
    is_cut_off_ = !polled_.empty() && (is_cut_off_ || !actions_.have_orders_arrived());
    const bool is_quiet = activity_ == activity && !is_output_waiting() && !is_cut_off_;
    watch_for_stall(is_quiet && agents_.running_ranks() > 0 ? quiet_seconds + 1 : 0, activity_);
  });
}

// What ends a launch.

void Supervisor::close_agent(int agent) {
  agents_.close(agent);
  polled_.erase(agent);
  if (has_step(plan_.spec.agent_start)) {
    if (agents_.all_have_left()) wait_for_epilog();
  } else if (is_ending() && have_agents_left() && !agents_.all_have_left()) {
    // An ssh may go on trying to reach its host for minutes.
    actions_.signal_starters(SIGTERM);
  }
}

void Supervisor::agent_lost(int agent, int code) {
  const std::string what =
      "lost " + name_ranks(agents_.close(agent)) + " on " + plan_.nodes[agent].name;
  const bool is_killed = code == 0 || code == ECONNRESET;
  const std::string message =
      is_killed ? what : what + ": the link to it failed: " + std::strerror(code);
  const char* advice =
      is_killed ? "the step or instep-agent was killed there"
                : "the node or the network may be down; ranks that live there end by themselves";
  has_lost_agent_ = true;
  fail(is_killed ? exit_status::signal_base + SIGKILL : exit_status::refused, message, advice, true,
       plan_.nodes[agent].name);
}

void Supervisor::fail(int status, std::string message, std::string advice, bool is_loss,
                      const std::string& node) {
  react(policy_.observe(
      report::Failed{status, std::move(message), std::move(advice), is_ending(), is_loss}, node));
}

void Supervisor::complained(const Error& error) {
  if (!is_ending()) fail(error.status(), error.what(), error.advice());
}

// When a node fails, Slurm kills the step on the healthy ones, and they must not get the blame.
void Supervisor::hear_sruns_line(std::string_view line) {
  incidents_.observe_slurms_line(line);
  if (const auto nodes = slurm::dead_nodes_in(line)) dead_nodes_ = *nodes;
  const bool is_unreached = contains(line, "Task launch");
  if (is_ending() && !is_unreached) return;
  const std::size_t known = unstarted_.size();
  for (std::string& node : slurm::failed_nodes_in(line)) {
    if (agents_.is_awaited(node)) unstarted_.insert(std::move(node));
  }
  if (unstarted_.size() == known) return;
  unstarted_line_ = line;
  // A task that fails on every node is no node's fault, and a step on one node is planned again.
  if (has_any_agent() || (is_unreached && agents_.count(AgentState::awaited) > 1))
    blame_unstarted_nodes();
}

void Supervisor::blame_unstarted_nodes() {
  const std::string nodes = slurm::compress_hostlist({unstarted_.begin(), unstarted_.end()});
  const std::string what = "the launch could not start on " + nodes;
  // What fails on every node is no node's fault.
  const bool is_everywhere =
      !has_any_agent() && std::ssize(unstarted_) == agents_.count(AgentState::awaited);
  const std::string advice =
      unstarted_line_ + (is_everywhere ? "" : advice_on_absent(nodes, plan_.spec.in_job));
  if (!is_ending()) return fail(exit_status::refused, what, advice, true);
  if (policy_.outcome().status == exit_status::refused) policy_.explain_loss(what, advice);
}

// Ranks that have long waited for another node's fail in the end.
void Supervisor::blame_absent_nodes() {
  std::vector<std::string> absent;
  for (int agent = 0; agent < std::ssize(plan_.nodes); ++agent) {
    if (plan_.nodes[agent].ranks > 0 && agents_.state_of(agent) == AgentState::awaited)
      absent.push_back(plan_.nodes[agent].name);
  }
  if (absent.empty() || !has_any_agent()) return;
  const std::string nodes = slurm::compress_hostlist(absent);
  policy_.replace({exit_status::refused, nodes + " never joined the launch",
                   "it ended when this happened: " + policy_.outcome().message + "\n" +
                       advice_on_absent(nodes, plan_.spec.in_job)});
}

// Helpers stay until their agent lets them go, so only one that never met it is news.
void Supervisor::task_failed(std::string_view line) {
  clock_.after(wait_for_the_others, [this, said = std::string(line)] {
    if (!is_ending() && !policy_.has_failure() && policy_.running() > agents_.running_ranks()) {
      fail(exit_status::refused, "a task of the step ended before its rank began", said);
    }
  });
}

void Supervisor::give_up_step() {
  if (!enter(Phase::terminating)) return;
  has_given_up_step_ = true;
  actions_.signal_starters(SIGTERM);
  actions_.after(grace_after_failure, [this] { kill_ranks(); });
}

void Supervisor::starter_began(const Starter& starter) {
  ++starters_;
  for (const int agent : starter.agents) agents_.move(agent, AgentState::awaited);
}

bool Supervisor::starter_ended(const Starter& starter, int status) {
  --starters_;
  const bool none_came = std::ranges::all_of(
      starter.agents, [&](int agent) { return agents_.state_of(agent) == AgentState::awaited; });
  if (starter.is_for_spawn && none_came) {
    for (const int agent : starter.agents) agents_.move(agent, AgentState::unused);
    return true;
  }
  // An agent that has called no longer needs its ssh.
  if (starter.how == AgentStart::by_ssh && !none_came) return false;
  if (starter.how == AgentStart::by_task) sruns_status_ = status;
  step_never_began_ = phase_ == Phase::starting && has_step(starter.how);
  set_suspended(false);  // no news of a resume will come
  // What happened on the nodes says more, if it can still be heard.
  const auto blame = [this, starter, status] { blame_starter(starter, status); };
  have_agents_left() || none_came ? blame() : clock_.after(wait_for_the_others, blame);
  return false;
}

void Supervisor::blame_starter(const Starter& starter, int status) {
  std::vector<std::string> unfinished;
  for (const int agent : starter.agents) {
    if (agents_.state_of(agent) != AgentState::closed)
      unfinished.push_back(plan_.nodes[agent].name);
  }
  if (is_ending() || unfinished.empty()) return;
  const std::string nodes = slurm::compress_hostlist(unfinished);
  if (starter.how == AgentStart::by_ssh) {
    return fail(exit_status::refused,
                "the launch could not start on " + nodes + ": the remote shell ended with status " +
                    std::to_string(status),
                "any messages of its own are above; that host needs instep at the same path");
  }
  const std::string name = has_step(starter.how) ? "srun" : "instep-agent";
  const char* advice = "any messages of its own are above; mpirun --doctor looks for the cause";
  if (!has_any_agent())
    return fail(exit_status::refused, name + " did not start " + counted(policy_.running(), "rank"),
                advice);
  fail(status != 0 ? status : exit_status::refused,
       name + " ended with status " + std::to_string(status) + " before the ranks on " + nodes +
           " did",
       advice, true);
}

void Supervisor::react(ExitPolicy::Reaction reaction) {
  if (reaction == ExitPolicy::Reaction::end_now) {
    if (!is_ending() && !policy_.is_cancelled()) {
      actions_.order_all(order::Gather{});
      if (is_overdue_) blame_absent_nodes();
    }
    // The others may be waiting for the one that has failed.
    if (std::exchange(awaits_checkpoint_, false))
      clock_.after(grace(), [this] { on_grace_over(); });
    if (!is_ending() && !policy_.is_cancelled()) ranks_ended_by_us_ = agents_.running_ranks();
    // Ranks that Slurm has told to end are left the time to do it well.
    policy_.is_cancelled() ? terminate_for_checkpoint(0)
                           : terminate(SIGTERM, std::min(grace(), grace_after_failure));
  } else if (reaction == ExitPolicy::Reaction::run_on) {
    clock_.after(long_wait, [this] {
      if (!is_ending() && agents_.running_ranks() > 0 && said_.insert("run on").second)
        actions_.say("warning: " + policy_.outcome().message,
                     "the other ranks run on, as they do under the library's launcher");
    });
  } else if (reaction == ExitPolicy::Reaction::end_soon && !is_ending()) {
    clock_.after(wait_for_the_others, [this] {
      if (!is_ending() && policy_.must_end_after_wait()) react(ExitPolicy::Reaction::end_now);
    });
  }
}

void Supervisor::signalled(int number, SignalRouter::Sender sender) {
  if (number == SIGTERM && SignalRouter::is_slurm(sender)) incidents_.slurm_sent_sigterm();
  // Once the launch is ending, a debugger no longer keeps the terminal's interrupt for itself.
  if (number == SIGINT && is_ending()) return interrupt(number, true);
  // With no agent there, the step's copy of a signal cannot be waited for.
  if (SignalRouter::is_slurm(sender) && have_agents_left()) sender = SignalRouter::Sender::slurm;
  signals_.mpirun_signalled(number, sender);
}

void Supervisor::interrupt(int number, bool ranks_have_it) {
  set_suspended(false);
  if (interrupt_ != Interrupt::none) {
    if (interrupt_ == Interrupt::once) interrupt_ = Interrupt::repeated;
    if (number == SIGINT) kill_ranks();
    return;
  }
  interrupt_ = Interrupt::fresh;
  actions_.after(echo_of_a_signal, [this] { interrupt_ = Interrupt::once; });
  if (!policy_.has_timed_out()) watch_readers(actions_.delivery(), false);
  if (phase_ == Phase::killing)
    clock_.after(wait_after_kill, [this] { give_up_on_the_silent(activity_); });
  if (!is_ending() || has_given_up_step_) policy_.interrupt(number);
  const int version = plan_.spec.library_version;
  const bool is_replaced =
      version > 0 && version <= plan_.endings.sends_sigterm_until && number != SIGQUIT;
  terminate_for_checkpoint(ranks_have_it ? 0 : is_replaced ? SIGTERM : number);
}

// It is said at once, since the ranks' output may be stuck.
void Supervisor::time_out(const Error& error, bool shows_stacks) {
  if (!enter(Phase::inspecting)) return;
  if (!policy_.has_failure()) actions_.say(error.what(), error.advice());
  policy_.time_out();
  actions_.order_all(order::Gather{});
  watch_readers(actions_.delivery(), true);
  const auto end_ranks = [this] { terminate(facts_.request.end.timeout_signal, grace()); };
  const StackQuery query{shows_stacks, facts_.request.end.ranks_at_timeout, 1000};
  agents_.running_ranks() > 0 && (query.stacks || query.processes)
      ? actions_.show_ranks(query, end_ranks)
      : end_ranks();
}

// Like any program, we end without a word.
void Supervisor::pipe_closed() {
  policy_.overrule({exit_status::signal_base + SIGPIPE});
  terminate(SIGTERM, grace_after_failure);
}

// Terminating, killing and giving up.

void Supervisor::terminate_for_checkpoint(int signal) {
  if (!is_ending()) awaits_checkpoint_ = plan_.spec.awaits_checkpoints && has_any_agent();
  terminate(signal, grace());
}

void Supervisor::terminate(int signal, milliseconds patience) {
  if (!enter(Phase::terminating)) return;
  terminate_ = {signal, policy_.first_failure(), interrupt_ != Interrupt::none};
  actions_.order_all(*terminate_);
  clock_.after(patience, [this] { on_grace_over(); });
  if (has_any_agent()) return;
  // With no agent to tell yet, srun itself has to give up on the step.
  actions_.signal_starters(SIGTERM);
  // It does not while it waits for the controller.
  actions_.after(milliseconds(300), [this] {
    if (!has_any_agent() && starters_ > 0) actions_.signal_starters(SIGKILL);
  });
}

// The launches of an ensemble share one log.
std::string Supervisor::describe_launch(RankId rank) const {
  constexpr std::size_t longest = 60;
  const std::vector<Program>& programs = plan_.spec.programs;
  const std::string command =
      quote(programs[rank.world == 0 ? program_of(programs, rank.rank) : 0].argv);
  return " (" + command.substr(0, longest) + (command.size() > longest ? "..." : "") +
         (facts_.job && step_ >= 0 ? ", step " + facts_.job->job_id + "." + std::to_string(step_)
                                   : "") +
         ")";
}

Conclusion Supervisor::conclusion() const {
  Conclusion conclusion{policy_.outcome()};
  Outcome& outcome = conclusion.outcome;
  // At MPI_Abort, Slurm's PMIx plugin kills the agents with the ranks, and srun alone has the code.
  constexpr int killed = exit_status::signal_base + SIGKILL;
  if (outcome.is_loss && outcome.status == killed && plan_.spec.protocol == Protocol::pmix &&
      sruns_status_ != 0 && sruns_status_ != killed && dead_nodes_.empty() && have_agents_left()) {
    outcome = {
        sruns_status_,
        "Slurm killed the step, and srun ended with status " + std::to_string(sruns_status_),
        "its PMIx plugin does that when a rank calls MPI_Abort, or leaves without MPI_Finalize"};
  }
  if (outcome.is_loss && !dead_nodes_.empty())
    outcome.advice = "Slurm says that " + dead_nodes_ + " has failed; see sinfo -R";
  Incident incident = incidents_.incident(outcome, policy_.has_timed_out());
  incident.hang = actions_.hang();
  if (outcome.rank) outcome.message += describe_launch(*outcome.rank);
  conclusion.causes = diagnose::judge_causes(incident);
  outcome.advice += "\n" + diagnose::crash_text(incident);
  for (const Cause& cause : conclusion.causes) {
    if (cause.is_headline || outcome.message.empty()) {
      outcome.message = cause.text.substr(0, cause.text.find('\n'));
      outcome.advice = cause.text.substr(outcome.message.size()) + "\n" + cause.remedy;
    } else {
      outcome.advice += "\n" + cause.text + "\n" + cause.remedy;
    }
  }
  if (ranks_ended_by_us_ > 0 && !outcome.message.empty())
    outcome.advice +=
        "\ninstep ended the " +
        (ranks_ended_by_us_ == 1 ? "rank that was"
                                 : std::to_string(ranks_ended_by_us_) + " ranks that were") +
        " still running";
  return conclusion;
}

void Supervisor::announce() {
  const Outcome outcome = conclusion().outcome;
  if (!outcome.message.empty() && said_.insert("outcome").second)
    actions_.say(outcome.message, outcome.advice);
}

void Supervisor::on_grace_over() {
  const int running = agents_.running_ranks();
  // Only a reader that has stopped keeps the launch from its end, and need not keep this back too.
  if (running == 0 && is_output_waiting()) announce();
  if (awaits_checkpoint_ && running > 0) {
    if (phase_ < Phase::killing && said_.insert("checkpoint").second)
      actions_.say(
          "waiting for " + counted(running, "rank") + " to end, as the library's launcher does",
          "Ctrl-C or SIGINT kills them now, and --grace sets a limit");
    return clock_.after(std::max(grace(), wait_for_the_others), [this] { on_grace_over(); });
  }
  if (phase_ < Phase::killing && running > 0 && (was_cut_off() || policy_.is_cancelled())) {
    actions_.say("killing " + counted(running, "rank") +
                     " that did not end within the grace period of " +
                     counted(plan_.spec.grace_seconds, "second"),
                 "raise --grace if they need longer, as for a checkpoint");
  }
  kill_ranks();
}

void Supervisor::kill_ranks() {
  if (!enter(Phase::killing)) return;
  actions_.order_all(order::Kill{});
  set_suspended(false);
  clock_.after(wait_after_kill, [this, activity = activity_] { give_up_on_the_silent(activity); });
}

// Output is owed to a reader however slow it is. Only a second signal or a time limit cuts that
// short, and only for a reader that has stalled.
void Supervisor::watch_readers(Delivery before, bool has_said_so) {
  actions_.after(seconds(1), [this, before, has_said_so] {
    const Delivery now = actions_.delivery();
    const bool has_stalled = before.waiting_bytes > 0 && now.waiting_bytes > 0 &&
                             now.written_bytes == before.written_bytes;
    if (has_stalled && (interrupt_ == Interrupt::repeated ||
                        (policy_.has_timed_out() && phase_ >= Phase::killing))) {
      policy_.cut_short();
      actions_.drop_stalled_output();
    } else if (has_stalled && !has_said_so) {
      actions_.say("waiting for a reader to take at least " + counted(now.waiting_bytes, "byte") +
                       " of the ranks' output",
                   "that output is lost if mpirun gets a second signal or is killed");
    }
    watch_readers(now, has_said_so || has_stalled);
  });
}

void Supervisor::give_up_on_the_silent(long long activity) {
  const bool awaits_epilog = agents_.all_have_left() && !policy_.has_loss();
  if (has_finished() || (awaits_epilog && !was_cut_off())) return;
  // Agents that still have output for a slow reader are not silent.
  if (activity_ != activity || is_output_waiting()) {
    return clock_.after(wait_after_kill, [this, now = activity_] { give_up_on_the_silent(now); });
  }
  if (agents_.count(AgentState::open) > 0) {
    policy_.cut_short();
    const std::string what =
        "no answer from " + agents_.nodes_that_are(AgentState::open) +
        (agents_.running_ranks() > 0 ? ", where ranks may still run" : ", so output may be lost");
    const char* advice = actions_.have_orders_arrived()
                             ? "the node is up: instep-agent there is stopped, or it or a rank is "
                               "stuck in the kernel"
                             : "the node or the network may be down";
    // Slurm kills a step whose node has failed, and we hear of that on the other nodes first.
    if (!policy_.explain_loss(what, advice)) actions_.say(what, advice);
  }
  abandon();
}

void Supervisor::wait_for_epilog() {
  clock_.after(slow_epilog, [this] {
    if (starters_ == 0) return;
    actions_.say(
        "warning: every rank has ended, but Slurm has not closed the step; a task epilog "
        "may be slow, or its controller or a slurmd down",
        {});
    clock_.after(longest_epilog - slow_epilog, [this] { abandon(); });
  });
}

void Supervisor::abandon() {
  // srun's own guardian process then tells Slurm to kill the step.
  if (enter(Phase::abandoned) && starters_ > 0) actions_.signal_starters(SIGKILL);
}

}  // namespace instep::run
