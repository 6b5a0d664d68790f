#include "mpirun/run/launch.h"

#include <cstring>

#include "model/overloaded.h"
#include "mpirun/run/agent_server.h"
#include "mpirun/run/agent_starters.h"
#include "mpirun/run/input_pump.h"
#include "mpirun/run/rank_monitor.h"
#include "mpirun/run/rank_output.h"
#include "mpirun/run/suspension_watch.h"
#include "os/files.h"
#include "slurm/node_names.h"
#include "slurm/srun_messages.h"
#include "wireup/coordinator/coordinator.h"

namespace instep::run {
namespace {

// Only the first of Open MPI's help messages on each topic is shown, as under its own launcher.
std::string describe_unshown_help(const std::map<std::string, int>& count_by_topic) {
  std::string text;
  for (const auto& [topic, count] : count_by_topic) {
    if (count == 1) continue;
    text += std::to_string(count - 1) + (count == 2 ? " more process has" : " more processes have");
    text += " sent help message " + printable(topic) + "\n";
  }
  if (text.empty()) return text;
  return text + "Set MCA parameter \"orte_base_help_aggregate\" to 0 to see all of them\n";
}

namespace report = channel::report;

constexpr std::size_t most_backlog = 1 << 18;
// Slurm is about to kill the agents, and what they hold is safer with us.
constexpr std::size_t most_backlog_when_cancelled = 1 << 26;

SignalRouter::Sender sender_of(const os::Signal& signal, const std::optional<Allocation>& job) {
  if (signal.from_terminal) return SignalRouter::Sender::terminal;
  // Only root may signal us from a process that is hidden from us.
  if (!job || !os::process_is_slurms(signal.sender)) return SignalRouter::Sender::user;
  // Slurm signals either the batch step or all the others, except when it ends the job.
  return signal.number == SIGTERM || job->inside_step ? SignalRouter::Sender::slurm_to_all
                                                      : SignalRouter::Sender::slurm;
}

// Joins the Supervisor to the world: the channel, the coordinator, srun and our streams.
class Launch final : private Supervisor::Actions {
 public:
  Launch(const Facts& facts, const Plan& plan);
  ~Launch() override { os::redirect_trace({}); }
  LaunchResult run();

 private:
  void order(int agent, const channel::Order& order) override {
    channel::trace_message("sends", order, "to " + plan_.nodes[agent].name);
    server_.order(agent, order);
  }
  void order_all(const channel::Order& order) override {
    channel::trace_message("sends", order, "to all");
    server_.order_all(order);
  }
  void after(std::chrono::milliseconds delay, std::function<void()> callback) override {
    loop_.after(delay, std::move(callback));
  }
  void say(std::string_view what, std::string_view advice) override {
    pass_on(true, {});
    pass_on(true, (output_.is_in_line() ? "\n" : "") + os::format_message(what, advice));
  }
  void entered(Supervisor::Phase phase) override {
    os::trace("phase: " + std::string(name_of(phase)));
    if (phase != Supervisor::Phase::terminating) return;
    input_.stop();
    monitor_.launch_is_ending();
    if (coordinator_) coordinator_->stop();
  }
  void show_ranks(const StackQuery& query, std::function<void()> then) override {
    monitor_.show_ranks(query, std::move(then));
  }
  Hang hang() override { return monitor_.hang(); }
  void signal_starters(int number) override { starters_.signal_all(number); }
  void stop_self() override { os::stop_unless_continued(); }
  bool have_orders_arrived() override { return server_.have_orders_arrived(); }
  Supervisor::Delivery delivery() override {
    return {output_.written_bytes(),
            static_cast<long long>(output_.backlog(false) + output_.backlog(true))};
  }
  void drop_stalled_output() override { output_.drop_stalled(); }

  void start_coordinator();
  void start_agents();
  void on_joined(int agent);
  void on_report(int agent, channel::Report& report);
  void on_step_line(bool is_err, std::string_view line);
  void on_starter_ended(const Starter& starter, int status);
  void pass_on(bool is_err, std::string_view text);
  void move_output();
  void flush_to_the_end();
  LaunchResult conclude();

  const Facts& facts_;
  const Plan& plan_;
  os::EventLoop loop_;
  os::Children children_{loop_};
  Supervisor supervisor_;
  os::SignalWatch signals_;
  AgentServer server_;
  OutputWriter output_;
  RankOutput ranks_output_;
  InputPump input_;
  RankMonitor monitor_;
  std::map<std::string, int> help_counts_;  // by topic
  AgentStarters starters_;
  std::optional<wireup::Coordinator> coordinator_;  // on the native route
  std::optional<SuspensionWatch> suspension_;
  std::optional<SignalStep> signal_step_;
  std::string write_failure_;
  // What srun says before the step starts is no news if another plan is tried.
  std::string held_messages_;
  bool is_in_own_message_ = false;  // from a node, among srun's lines
};

Launch::Launch(const Facts& facts, const Plan& plan)
    : facts_(facts),
      plan_(plan),
      supervisor_(*this, facts, plan),
      signals_(loop_, os::signals_for_ranks(),
               [this](const os::Signal& signal) {
                 os::trace("gets " + os::describe_signal(signal.number));
                 monitor_.signalled(signal.number);
                 supervisor_.signalled(signal.number, sender_of(signal, facts_.job));
               }),
      server_(loop_, facts, plan,
              {[this](int agent) { on_joined(agent); },
               [this](int agent, channel::Report& report) { on_report(agent, report); },
               [this](int agent, int code) {
                 if (ranks_output_.is_held_back(agent))
                   say("output that was waiting on " + plan_.nodes[agent].name +
                           " for its reader is lost",
                       {});
                 monitor_.agent_lost(agent,
                                     !supervisor_.is_ending() && (code == 0 || code == ECONNRESET));
                 supervisor_.agent_lost(agent, code);
                 if (coordinator_) coordinator_->agent_lost(agent);
                 if (supervisor_.have_agents_left()) starters_.shield_srun(false);
               },
               [this](const Error& error) { supervisor_.complained(error); },
               [this](const Error& warning) { say(warning.what(), warning.advice()); }}),
      output_(loop_,
              [this](const std::string& place, int code) {
                if (code == EPIPE) return supervisor_.pipe_closed();
                write_failure_ = place + " could not be written: " + std::strerror(code);
                // A launch that is over by then has one message, at its end.
                loop_.after(std::chrono::seconds(1), [this] {
                  say("warning: " + write_failure_,
                      "the ranks run on, and their output is lost meanwhile");
                });
              }),
      ranks_output_(
          loop_, facts, plan, server_.output_window(), output_,
          {[this](int agent, const channel::Order& credit) { order(agent, credit); },
           [this](int agent, const channel::Report& report) {
             supervisor_.hear(agent, report);
             monitor_.hear(agent, report);
           },
           [this] { return output_.backlog(false) + output_.backlog(true) < most_backlog; }}),
      input_(loop_, plan.spec, server_),
      monitor_(loop_, children_, facts, plan, supervisor_,
               {[this](const channel::Order& order) { order_all(order); },
                [this](std::string_view text) {
                  pass_on(true, (output_.is_in_line() ? "\n" : "") + std::string(text));
                }}),
      starters_(loop_, children_, facts, plan,
                {std::bind_front(&Supervisor::starter_began, &supervisor_),
                 std::bind_front(&Launch::on_step_line, this),
                 std::bind_front(&Launch::on_starter_ended, this)}) {
  os::block_input_output_signals();
  os::redirect_trace([this](const std::string& line) { output_.write({}, true, line); });
}

void Launch::start_coordinator() {
  const auto send = [this](const std::vector<int>& agents, wireup::Message message) {
    channel::trace_message("sends", message, "to " + counted(std::ssize(agents), "node"));
    server_.order(agents, channel::Order(std::move(message)));
  };
  const auto start_agents = [this](const std::vector<int>& agents) {
    server_.expect(agents);
    starters_.start_more(agents, server_.contact());
  };
  const auto find_node = [this](std::string_view host) {
    slurm::NodeNames names(facts_);
    for (int node = 0; !facts_.job && node < std::ssize(plan_.nodes); ++node)
      names.add(plan_.nodes[node].name, node);
    return names.find(host);
  };
  std::vector<int> slots;
  for (const PlannedNode& node : plan_.nodes) {
    // A launch that runs in place makes no step, for a spawn either.
    const bool is_in_reach = !facts_.job || plan_.step || node.ranks > 0;
    slots.push_back(!is_in_reach ? 0 : node.spawn_slots > 0 ? node.spawn_slots : node.ranks);
  }
  const auto after = std::bind_front(&RunningClock::after, &supervisor_.clock());
  const auto warn = [this](const std::string& text) { say("warning: " + text, {}); };
  coordinator_.emplace(wireup::Coordinator::Actions{send, after, start_agents, warn, find_node},
                       World{0, plan_.spec.programs, plan_.spec.layout}, slots);
}

void Launch::start_agents() {
  starters_.start_planned(server_.contact());
  if (plan_.spec.agent_start == AgentStart::as_child) {
    return children_.on_change([this](int pid) {
      os::if_left_stopped(loop_, pid, [this, pid] {
        say("warning: " + os::stop_warning("the agent", pid, facts_.machine.name), {});
      });
    });
  }
  if (!is_on(plan_.spec, Workaround::sleeping_srun)) return;
  suspension_.emplace(loop_, children_, facts_.environment,
                      SuspensionWatch::Handlers{[this] { supervisor_.set_suspended(true); },
                                                [this] {
                                                  server_.admit_no_agent();
                                                  supervisor_.give_up_step();
                                                }});
}

void Launch::on_joined(int agent) {
  os::trace("the agent on " + plan_.nodes[agent].name + " has joined");
  if (suspension_ && !supervisor_.has_any_agent()) {
    suspension_->stop();
    supervisor_.set_suspended(false);
  }
  supervisor_.agent_joined(agent);
  monitor_.agent_joined(agent);
  if (coordinator_) coordinator_->agent_joined(agent);
  starters_.shield_srun(true);
  pass_on(true, {});
}

void Launch::on_report(int agent, channel::Report& report) {
  channel::trace_message("gets", report, "from " + plan_.nodes[agent].name);
  if (auto* message = std::get_if<wireup::Message>(&report)) {
    if (!coordinator_ || !coordinator_->hear(agent, std::move(*message)))
      throw channel::Malformed();
    return;
  }
  std::visit(Overloaded{
                 [&](const report::Started& started) {
                   ranks_output_.observe(agent, started);
                   input_.observe(agent, started);
                 },
                 [&](const report::Output& output) { ranks_output_.observe(agent, output); },
                 [&](const report::Pipe& news) {
                   os::Descriptor pipe = server_.take_descriptor(agent);
                   pipe
                       ? ranks_output_.adopt(agent, news, std::move(pipe))
                       : supervisor_.complained(Error("cannot read a rank's output",
                                                      "raise the limit on open files (ulimit -n)"));
                 },
                 [&](const report::InputTaken& taken) { input_.observe(agent, taken); },
                 [&](const report::Text& text) { pass_on(true, text.text); },
                 [&](const HelpMessage& help) {
                   if (help.topic.empty() || ++help_counts_[help.topic] == 1)
                     pass_on(true, help.text);
                 },
                 [](const auto& /*not about the streams*/) {},
             },
             report);
  supervisor_.hear(agent, report);
  monitor_.hear(agent, report);
  if (const auto* ended = std::get_if<report::Ended>(&report); ended != nullptr && coordinator_)
    coordinator_->rank_ended(agent, ended->rank, plan_.spec.survives_failures);
  if (supervisor_.have_agents_left()) starters_.shield_srun(false);
}

void Launch::on_step_line(bool is_err, std::string_view line) {
  if (!is_err) return pass_on(false, line);
  if (os::is_tracing() && line.starts_with(os::trace_mark)) return output_.write({}, true, line);
  if (os::is_tracing()) os::trace("srun says: " + std::string(line.substr(0, line.find('\n'))));
  if (supervisor_.has_given_up_step()) return;
  const slurm::SrunMessage kind = slurm::classify(line);
  if (kind == slurm::SrunMessage::out_of_memory) supervisor_.step_ran_out_of_memory();
  supervisor_.hear_sruns_line(line);
  if (kind == slurm::SrunMessage::task_failed) return supervisor_.task_failed(line);
  if (kind == slurm::SrunMessage::routine) return;
  is_in_own_message_ =
      line.starts_with("instep: ") || (is_in_own_message_ && line.starts_with("  "));
  // A helper that comes after its agent has ended starts another, which finds nobody to call.
  if (is_in_own_message_ && supervisor_.is_ending() && server_.has_admitted_all()) return;
  held_messages_.append(line);
  if (supervisor_.has_any_agent() || held_messages_.size() > most_backlog) pass_on(true, {});
}

void Launch::on_starter_ended(const Starter& starter, int status) {
  if (suspension_) suspension_->stop();
  if (has_step(starter.how) && status == slurm::srun_out_of_memory)
    supervisor_.step_ran_out_of_memory();
  if (!supervisor_.starter_ended(starter, status)) return;
  for (const int agent : starter.agents) {
    server_.stop_expecting(agent);
    coordinator_->agent_lost(agent);
  }
}

void Launch::pass_on(bool is_err, std::string_view text) {
  if (is_err) output_.write({}, true, std::exchange(held_messages_, {}));
  output_.write({}, is_err, text);
}

void Launch::move_output() {
  output_.flush();
  for (const bool is_err : {false, true}) {
    const bool is_full =
        output_.backlog(is_err) >=
        (supervisor_.policy().is_cancelled() ? most_backlog_when_cancelled : most_backlog);
    if (!is_full) ranks_output_.grant_credit(is_err);
    starters_.hold_output(is_err, is_full);
  }
  output_.flush();
}

void Launch::flush_to_the_end() {
  for (output_.flush(); delivery().waiting_bytes > 0; output_.flush()) loop_.run_once();
}

LaunchResult Launch::conclude() {
  ranks_output_.flush();
  pass_on(true, describe_unshown_help(help_counts_));
  if (facts_.request.end.print_all_statuses) say(supervisor_.policy().describe_statuses(), {});
  // A write may yet fail, and then that is the outcome.
  if (supervisor_.policy().outcome().status == 0) flush_to_the_end();
  supervisor_.announce();
  flush_to_the_end();
  Conclusion conclusion = supervisor_.conclusion();
  int& status = conclusion.outcome.status;
  for (const auto& [lost, cause] :
       {std::pair(output_.dropped_bytes(), std::string("their reader had stalled")),
        std::pair(output_.unwritable_bytes(), write_failure_)}) {
    if (lost == 0) continue;
    say(counted(lost, "byte") + " of the ranks' output were lost, because " + cause, {});
    if (status == 0) status = exit_status::refused;
  }
  status = monitor_.summarize(conclusion);
  flush_to_the_end();
  return {LaunchResult::Kind::ran, status, "", supervisor_.step(), conclusion.causes};
}

LaunchResult Launch::run() {
  supervisor_.start();
  if (!ranks_are_tasks(plan_.spec.agent_start)) start_coordinator();
  if (plan_.signal_step) {
    signal_step_.emplace(loop_, children_, plan_, [this](int number) {
      supervisor_.signalled(number, SignalRouter::Sender::slurm_to_all);
    });
  }
  start_agents();
  // For each node's connection. Not sooner, since srun passes its limits on.
  os::raise_open_file_limit();
  for (move_output(); !supervisor_.has_finished() || !ranks_output_.drain(); move_output())
    loop_.run_once();
  input_.stop();
  if (supervisor_.has_lost_agent()) {
    // If it was on this host, it has left its ranks' children and its directory.
    os::kill_processes_with(launch_id_variable + ("=" + server_.contact().launch));
    os::remove_shared_memory({server_.contact().directory_prefix()});
  }
  if (!supervisor_.may_try_again()) return conclude();
  if (supervisor_.has_given_up_step()) {
    flush_to_the_end();
    return {LaunchResult::Kind::given_up};
  }
  const Outcome outcome = supervisor_.policy().outcome();
  monitor_.write_summary_file({outcome});
  flush_to_the_end();
  return {LaunchResult::Kind::no_step, outcome.status,
          held_messages_ + os::format_message(outcome.message, outcome.advice)};
}

}  // namespace

LaunchResult launch(const Facts& facts, const Plan& plan) { return Launch(facts, plan).run(); }

void become_srun(const Plan& plan) {
  const Command& command = *plan.step;
  os::ProcessSpec spec{
      command.argv.front(), command.argv, &plan.environment.variables, {-1, -1, -1}};
  std::vector<os::Descriptor> files;
  for (const std::string& text : command.files) {
    spec.descriptors.push_back(files.emplace_back(os::memory_file(text)).get());
  }
  os::become_process(spec);
}

}  // namespace instep::run
