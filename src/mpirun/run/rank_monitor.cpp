#include "mpirun/run/rank_monitor.h"

#include <unistd.h>

#include <filesystem>

#include "channel/contact_info.h"
#include "diagnose/stacks/merge/stack_tree.h"
#include "diagnose/summary/summary.h"
#include "model/overloaded.h"
#include "mpi/env/rank_environment.h"
#include "mpirun/run/launch.h"
#include "os/local_socket.h"
#include "os/program_search.h"
#include "os/streams.h"

namespace instep::run {
namespace {

diagnose::NodeHolding holding_of(const PlannedNode& node) {
  const int claimed = node.claimed.empty() ? node.cpus : static_cast<int>(node.claimed.size());
  int held = node.cpus_per_rank > 0 ? node.ranks * node.cpus_per_rank : claimed;
  if (node.cpus > 0) held = std::min(held, node.cpus);
  return {node.name, node.cpus, node.ranks > 0 ? held : 0, node.ranks};
}

// As this host finds it. Only the nodes may have it.
std::string executable_of(const Program& program, const Environment& environment) {
  try {
    const std::string path =
        os::find_program(program, env::program_environment(environment, program), {});
    return path.starts_with('/') ? path : program.directory + "/" + path;
  } catch (const Error&) {
    return program.argv.front();
  }
}

}  // namespace

RankMonitor::RankMonitor(os::EventLoop& loop, os::Children& children, const Facts& facts,
                         const Plan& plan, Supervisor& supervisor, Handlers handlers)
    : loop_(loop),
      job_query_(loop, children, facts.environment),
      facts_(facts),
      plan_(plan),
      handlers_(std::move(handlers)),
      queries_(plan.spec.layout.size(),
               {handlers_.order_all, std::bind_front(&os::EventLoop::after, &loop),
                [this](const StackReport& stacks) {
                  hangs_.show(
                      "the launch had been silent for over a minute; this is where the ranks were",
                      stacks);
                }}),
      hangs_(facts.settings,
             {std::bind_front(&os::EventLoop::after, &loop),
              [&supervisor] { return supervisor.clock().is_suspended(); },
              std::bind_front(&stacks::StackQueries::ask, &queries_), handlers_.write_error,
              std::bind_front(&RankMonitor::expect_last_look, this),
              [&supervisor] {
                supervisor.time_out(
                    Error("ending the launch, because it hangs and the setting on_hang is end"),
                    false);
              }}),
      listener_(os::listen_locally(channel::inspection_socket(std::to_string(getpid())))) {
  if (listener_) loop.on_readable(listener_.get(), [this] { accept_askers(); });
  if (const std::string& path = facts.request.end.summary_file; !path.empty()) {
    summary_file_ = os::open_output_file(path, false);
    if (!summary_file_) throw os::system_error("write the summary to " + quote(path));
  }
  begin_debugger_table(plan.spec.layout.size());
  if (facts.settings.stacks_at_time_limit.value && facts.job && facts.job->end_time > 0)
    time_limit_.start(facts.job->end_time);
}

void RankMonitor::expect_last_look(bool is_silent) {
  std::error_code unknown;
  const std::string log = std::filesystem::read_symlink("/proc/self/fd/2", unknown);
  handlers_.order_all(channel::order::Silence{
      is_silent, facts_.job && std::filesystem::is_regular_file(log, unknown) ? log : ""});
}

void RankMonitor::accept_askers() {
  while (os::Descriptor socket = os::accept_locally(listener_.get())) {
    const auto answer = [this, index = std::ssize(askers_)](std::string_view question) {
      queries_.ask(channel::decode<StackQuery>(question), [this, index](const StackReport& ranks) {
        const LaunchSpec& spec = plan_.spec;
        std::next(askers_.begin(), index)
            ->send(
                NodeAnswer{"", {"", quote(spec.programs.front().argv), spec.layout.size(), ranks}});
      });
    };
    askers_.emplace_back(loop_, std::move(socket), channel::longest_report,
                         channel::Connection::Handlers{answer, [](int /*code*/) {}});
  }
}

void RankMonitor::hear(int agent, const channel::Report& report) {
  namespace says = channel::report;
  std::visit(Overloaded{
                 [&](const says::Started& started) { on_started(agent, started); },
                 [&](const says::Ended& ended) {
                   if (!facts_.request.end.print_summary && !summary_file_) return;
                   are_independent_ &= ended.never_initialized;
                   usage_.push_back({ended.rank.world, ended.rank.rank, plan_.nodes[agent].name,
                                     ended.ending.status(), ended.use});
                 },
                 [&](const says::Output& output) {
                   hangs_.hear(output, output.is_err || plan_.spec.merge_err_into_out);
                 },
                 [&](const says::Initialized&) { ++nodes_in_mpi_; },
                 [&](const NodeTraffic& traffic) {
                   transports_.observe(plan_.nodes[agent].name, traffic);
                 },
                 [&](const says::Answer& answer) { queries_.hear(agent, answer); },
                 [&](const says::Signalled& signal) { signalled(signal.number); },
                 [&](const says::Finished&) { queries_.agent_left(agent); },
                 [](const auto& /*nothing to tell*/) {},
             },
             report);
}

void RankMonitor::on_started(int agent, const channel::report::Started& started) {
  if (started.rank.world != 0) return;
  const std::size_t index = program_of(plan_.spec.programs, started.rank.rank);
  std::string& executable = executables_[index];
  if (executable.empty())
    executable = executable_of(plan_.spec.programs[index], facts_.environment);
  if (add_to_debugger_table(started.rank.rank, plan_.nodes[agent].name, executable, started.pid) &&
      plan_.spec.ranks_start_stopped) {
    handlers_.order_all(channel::order::Signal{SIGCONT});
  }
}

// At once, since Slurm kills what is left of a batch script as soon as its shell has died.
void RankMonitor::signalled(int number) {
  if (number == SIGTSTP || number == SIGCONT) return;
  // Any other signal may have begun a checkpoint (sbatch --signal), which must not be disturbed.
  const auto taken = time_limit_.stop();
  if (!taken || number != SIGTERM || !hangs_.is_silent()) return;
  hangs_.show("job " + facts_.job->job_id + " is at its time limit; this is where the ranks were " +
                  counted(now() - taken->time, "second") + " ago",
              taken->stacks);
}

void RankMonitor::show_ranks(const StackQuery& query, std::function<void()> then) {
  queries_.ask(query, [this, query, then = std::move(then)](const StackReport& ranks) {
    if (query.processes) handlers_.write_error(stacks::rank_table(ranks.processes));
    if (query.stacks) hangs_.show("", ranks);
    then();
  });
}

diagnose::LaunchUsage RankMonitor::usage_of_launch(const Conclusion& conclusion) const {
  diagnose::LaunchUsage launch{
      facts_.job ? facts_.job->job_id : "",
      conclusion.outcome.status,
      (os::EventLoop::Clock::now() - start_time_) / std::chrono::microseconds(1),
      plan_.spec.layout.size(),
      map_list(plan_.nodes, holding_of),
      usage_,
      are_independent_,
      conclusion.outcome.message,
      conclusion.causes};
  if (nodes_in_mpi_ > 1) launch.transport = transports_.transport();
  return launch;
}

int RankMonitor::summarize(const Conclusion& conclusion) {
  if (facts_.request.end.print_summary)
    handlers_.write_error(diagnose::summary_text(usage_of_launch(conclusion)));
  const int status = conclusion.outcome.status;
  return write_summary_file(conclusion) || status != 0 ? status : exit_status::refused;
}

bool RankMonitor::write_summary_file(const Conclusion& conclusion) {
  if (!summary_file_ ||
      os::write_all(summary_file_.get(), diagnose::summary_json(usage_of_launch(conclusion))))
    return true;
  handlers_.write_error(os::format_message(
      os::system_error("write the summary to " + quote(facts_.request.end.summary_file)).what()));
  return false;
}

void RankMonitor::ask_end_time(std::function<void(std::optional<long long>)> reply) {
  job_query_.ask(probe::JobQuery::Detail::none, [reply](const auto& answer) {
    reply(answer.records.empty() ? std::nullopt : std::optional(answer.records.front().end_time));
  });
}

void RankMonitor::take_stacks(std::function<void(const StackReport&)> reply) {
  if (!hangs_.is_silent()) return reply({});
  queries_.ask({.stacks = true, .watch_milliseconds = 2000},
               [this, reply = std::move(reply)](const StackReport& stacks) {
                 // These stand for the last look, and come in time under every process tracker.
                 expect_last_look(false);
                 reply(stacks);
               });
}

}  // namespace instep::run
