// Waits in the job's queue, and plans again when Slurm makes no step.
#include "mpirun/run_plan.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "model/text.h"
#include "mpirun/plan/make_plan.h"
#include "mpirun/plan/route.h"
#include "mpirun/probe/facts.h"
#include "mpirun/run/debugger_table.h"
#include "mpirun/run/launch.h"
#include "os/descriptor.h"
#include "os/report.h"
#include "os/trace.h"
#include "quirks/quirks.h"
#include "slurm/srun_messages.h"

namespace instep::mpirun {
namespace {

using Clock = std::chrono::steady_clock;
using Kind = run::LaunchResult::Kind;

void say(const Facts& facts, const std::string& news) {
  if (!facts.request.quiet) os::write_all(STDERR_FILENO, os::format_message(news));
}

// It counts seconds one by one, so that a suspension adds none.
void note_second_in_queue(const Facts& facts, int seconds) {
  constexpr int silent_seconds = 30;
  if (seconds == facts.request.end.timeout_seconds) {
    throw Error("the launch reached its time limit of " + counted(seconds, "second") +
                    " while it waited for the job's other launches to free CPUs",
                "raise --timeout or MPIEXEC_TIMEOUT, or drop --queue", exit_status::timed_out);
  }
  if (seconds == silent_seconds) {
    say(facts, "waiting for other launches of job " + facts.job->job_id + " to free CPUs, as " +
                   facts.settings.queue.origin + " asks");
  }
}

Plan plan_beside_others(Facts& facts, probe::Ledger& ledger, bool claims) {
  // A launch inside a rank never waits for its parent.
  const bool queues = claims && facts.settings.queue.value && !facts.job->is_nested;
  int seconds = 0;
  for (Clock::time_point last_second = Clock::now();;) {
    facts.claims = ledger.lock_and_read();
    Plan plan = plan::make_plan(facts);
    if (!ledger.is_locked() && plan.spec.layout.size() < plan.spec.slots) {
      plan.warnings.emplace_back(
          "the job's ledger cannot be kept in /dev/shm, so its launches may share CPUs");
    }
    if (!queues || !(plan.is_crowded || ledger.is_behind_others())) {
      claims ? ledger.hold(plan.claims) : ledger.unlock();
      return plan;
    }
    os::trace("waiting in the job's queue");
    for (bool has_changed = false; !has_changed;) {
      has_changed = ledger.wait_for_change();
      if (Clock::now() - last_second < std::chrono::seconds(1)) continue;
      last_second = Clock::now();
      note_second_in_queue(facts, ++seconds);
    }
  }
}

// Pauses before srun is tried again, for longer each time, and for a bounded time in all.
class RefusalWait {
 public:
  bool waits_out(const std::string& said, const Facts& facts) {
    if (!slurm::is_passing_refusal(said) || waited_ >= longest) return false;
    if (waited_ == facts.request.end.timeout_seconds) {
      throw Error("the launch reached its time limit of " + counted(waited_, "second") +
                      " while Slurm refused its step",
                  said.substr(0, said.find("instep: ")), exit_status::timed_out);
    }
    const int limit = std::min(facts.request.end.timeout_seconds.value_or(longest), longest);
    const int pause = std::min(1 + waited_ / 4, limit - waited_);
    if (waited_ >= silent && !std::exchange(has_spoken_, true)) {
      say(facts, "Slurm refuses a step of job " + facts.job->job_id +
                     ", as it does after a restart or while a node is silent; trying again for " +
                     counted(limit - waited_, "second"));
    }
    os::trace("srun's refusal may pass; trying again in " + counted(pause, "second"));
    std::this_thread::sleep_for(std::chrono::seconds(pause));
    waited_ += pause;
    return true;
  }

 private:
  static constexpr int silent = 10;
  static constexpr int longest = 120;

  int waited_ = 0;
  bool has_spoken_ = false;
};

// Why srun made no step, if the ranks can run here without one and nobody has asked for more.
std::optional<std::string> excuse_for_no_step(const Facts& facts, const Plan& plan,
                                              std::string_view said) {
  const Settings& settings = facts.settings;
  if (!plan::is_all_here(facts, plan) ||
      settings.route.value.value_or(Route::native) != Route::native ||
      !settings.srun_arguments.empty()) {
    return std::nullopt;
  }
  return slurm::is_at_step_limit(said)
             ? std::optional<std::string>("the job has reached Slurm's MaxStepCount")
             : std::nullopt;
}

// A slip in the site's file must not stop a whole cluster. But a line that Slurm understands and
// refuses may be the site's policy at work, so it stays.
bool drop_sites_slips(Settings& settings, std::string_view said) {
  return std::erase_if(settings.srun_arguments, [&](const auto& argument) {
           if (!settings.is_sites(argument) || !slurm::was_not_understood(argument.value, said))
             return false;
           os::print_warning(argument.origin + ": srun cannot make sense of " +
                             quote(argument.value) + "; trying again without it");
           return true;
         }) > 0;
}

// False if nothing has changed that another plan could mend.
bool learn_from(const run::LaunchResult& result, const Plan& plan, Facts& facts,
                RefusalWait& wait) {
  std::optional<Allocation> job = probe::reread_job(facts.environment);
  const bool has_changed = job && job != facts.job;
  if (has_changed) facts.job = std::move(job);
  if (has_changed || result.kind == Kind::given_up) return true;
  if (is_on(plan.spec, Quirk::step_retry) && wait.waits_out(result.unsaid, facts)) return true;
  if (drop_sites_slips(facts.settings, result.unsaid)) return true;
  facts.slurm.trouble = excuse_for_no_step(facts, plan, result.unsaid).value_or("");
  return !facts.slurm.trouble.empty();
}

}  // namespace

Plan plan_launch(Facts& facts, std::optional<probe::Ledger>& ledger, bool claims) {
  ledger.reset();
  if (facts.job) ledger.emplace(*facts.job, facts.environment);
  return ledger ? plan_beside_others(facts, *ledger, claims) : plan::make_plan(facts);
}

int run_plan(Facts& facts, Plan& plan, std::optional<probe::Ledger>& ledger, SiteRecord& record) {
  sigset_t callers_mask;
  sigprocmask(SIG_SETMASK, nullptr, &callers_mask);
  for (RefusalWait wait;;) {
    record.outcome = "launched";
    record.note(plan);
    if (plan.spec.agent_start == AgentStart::never) {
      record.write(std::nullopt);
      os::trace("becoming " + quote(plan.step->argv));
      run::become_srun(plan);
    }
    plan.spec.ranks_start_stopped = run::debugger_awaits_ranks();
    plan.spec.traces_crashes &= !plan.spec.ranks_start_stopped;
    const run::LaunchResult result = run::launch(facts, plan);
    // The attempt blocked the signals that it passed on, and nothing reads them until the next.
    if (result.kind != Kind::ran) sigprocmask(SIG_SETMASK, &callers_mask, nullptr);
    if (result.kind == Kind::ran || !learn_from(result, plan, facts, wait)) {
      os::write_all(STDERR_FILENO, result.unsaid);
      if (result.step >= 0) record.step = std::to_string(result.step);
      for (const Cause& cause : result.causes) record.causes.push_back(cause.name);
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
