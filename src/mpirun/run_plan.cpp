#include "mpirun/run_plan.h"

#include <unistd.h>

#include <algorithm>

#include "model/text.h"
#include "mpirun/plan/make_plan.h"
#include "mpirun/probe/facts.h"
#include "mpirun/run/contact_setup.h"
#include "mpirun/run/debugger_table.h"
#include "mpirun/run/launch.h"
#include "mpirun/vendor/vendor.h"
#include "os/descriptor.h"
#include "os/report.h"

namespace instep::mpirun {
namespace {

using Kind = run::LaunchResult::Kind;

// A launch's wait for free CPUs. It counts seconds one by one, so that a suspension adds none.
class QueueWait {
 public:
  explicit QueueWait(const Facts& facts) : facts_(facts) {}

  void until_change(probe::Ledger& ledger) {
    constexpr int silent_seconds = 30;
    const auto limit = facts_.request.end.timeout_seconds;
    while (!ledger.wait_for_change(limit || seconds_ < silent_seconds ? std::optional(next_second_)
                                                                      : std::nullopt)) {
      next_second_ = Clock::now() + std::chrono::seconds(1);
      if (++seconds_ == limit) {
        throw Error("the launch reached its time limit of " + counted(seconds_, "second") +
                        " while it waited for the job's other launches to free CPUs",
                    "raise --timeout or MPIEXEC_TIMEOUT, or drop --queue", exit_status::timed_out);
      }
      if (seconds_ == silent_seconds && !facts_.request.quiet) {
        os::write_all(STDERR_FILENO, os::format_message("waiting for other launches of job " +
                                                        facts_.job->job_id + " to free CPUs, as " +
                                                        facts_.settings.queue.origin + " asks"));
      }
      // What the queue's head watches may be out of date by now.
      if (!ledger.is_behind_others()) return;
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  const Facts& facts_;
  int seconds_ = 0;
  Clock::time_point next_second_ = Clock::now() + std::chrono::seconds(1);
};

Plan plan_beside_others(Facts& facts, probe::Ledger& ledger, bool claims) {
  QueueWait wait(facts);
  // A launch inside a rank never waits for its parent.
  const bool queues = claims && facts.settings.queue.value && !facts.job->is_nested;
  for (;;) {
    facts.claims = ledger.lock_and_read();
    Plan plan = plan::make_plan(facts);
    if (!queues || !(plan.is_crowded || ledger.is_behind_others())) {
      claims ? ledger.hold(plan.claims) : ledger.unlock();
      return plan;
    }
    wait.until_change(ledger);
  }
}

// Why srun made no step, if the ranks can run here without one and nobody has asked for more.
std::optional<std::string> excuse_for_no_step(const Facts& facts, const Plan& plan,
                                              std::string_view said) {
  const Settings& settings = facts.settings;
  if (run::has_remote_agents(facts, plan) || plan.route == Route::vendor ||
      settings.route.value.value_or(Route::native) != Route::native ||
      !settings.srun_arguments.empty()) {
    return std::nullopt;
  }
  std::optional<std::string> excuse;
  for (const std::string_view line : split(said, "\n")) {
    if (line.starts_with("srun: "))
      excuse = "srun failed: " + std::string(line.substr(line.find(' ') + 1));
  }
  return excuse;
}

// What srun refused may be a slip in the site's file, which must not stop a whole cluster.
bool drop_sites_srun_arguments(Settings& settings, std::string_view said) {
  const auto start = said.find("srun: ");
  const auto is_sites = [&](const auto& argument) { return settings.is_sites(argument); };
  if (start == std::string_view::npos || std::erase_if(settings.srun_arguments, is_sites) == 0)
    return false;
  os::print_warning("trying again without the srun_arg lines of " + settings.site_file +
                    ", after " + std::string(said.substr(start, said.find('\n', start) - start)));
  return true;
}

// False if nothing has changed that another plan could mend.
bool learn_from(const run::LaunchResult& result, const Plan& plan, Facts& facts) {
  std::optional<Allocation> job = probe::reread_job(facts.environment);
  const bool has_changed = job && job != facts.job;
  if (has_changed) facts.job = std::move(job);
  if (has_changed || result.kind == Kind::resumed) return true;
  if (drop_sites_srun_arguments(facts.settings, result.unsaid)) return true;
  facts.slurm.trouble = excuse_for_no_step(facts, plan, result.unsaid).value_or("");
  return !facts.slurm.trouble.empty();
}

void note_plan(const Plan& plan, SiteRecord& record) {
  record.outcome = "launched";
  record.route = name_of(plan.route);
  record.ranks = plan.spec.layout.size();
  record.nodes =
      static_cast<int>(std::count_if(plan.nodes.begin(), plan.nodes.end(),
                                     [](const PlannedNode& node) { return node.ranks > 0; }));
  for (const Decision& decision : plan.decisions) {
    if (decision.topic == "route") record.reason = decision.reason;
  }
}

}  // namespace

Plan plan_launch(Facts& facts, std::optional<probe::Ledger>& ledger, bool claims) {
  ledger.reset();
  if (facts.job) ledger.emplace(*facts.job, facts.environment);
  Plan plan = ledger ? plan_beside_others(facts, *ledger, claims) : plan::make_plan(facts);
  if (plan.route == Route::vendor) vendor::hand_over(facts, plan);
  return plan;
}

int run_plan(Facts& facts, Plan& plan, std::optional<probe::Ledger>& ledger, SiteRecord& record) {
  for (;;) {
    note_plan(plan, record);
    if (plan.spec.shape.agent_start == AgentStart::never) {
      record.write(std::nullopt);
      run::become_srun(plan);
    }
    plan.spec.ranks_start_stopped = run::debugger_awaits_ranks();
    const run::LaunchResult result = run::launch(facts, plan);
    if (result.kind == Kind::ran || !learn_from(result, plan, facts)) {
      os::write_all(STDERR_FILENO, result.unsaid);
      if (result.step >= 0) record.step = std::to_string(result.step);
      return result.status;
    }
    const std::vector<std::string> said =
        std::exchange(plan, plan_launch(facts, ledger, true)).warnings;
    for (const std::string& warning : plan.warnings) {
      if (!facts.request.quiet && std::count(said.begin(), said.end(), warning) == 0)
        os::print_warning(warning);
    }
  }
}

}  // namespace instep::mpirun
