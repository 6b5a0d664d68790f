// Waits in the job's queue, and plans again when Slurm makes no step.
#include <unistd.h>

#include <thread>

#include "mpi/workarounds.h"
#include "mpirun/commands.h"
#include "mpirun/plan/route.h"
#include "mpirun/probe/facts.h"
#include "mpirun/run/launch.h"
#include "os/report.h"
#include "slurm/srun_messages.h"

namespace instep::mpirun {
namespace {

using Kind = run::LaunchResult::Kind;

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
    if (waited_ >= silent && !std::exchange(has_spoken_, true) && !facts.request.quiet) {
      os::print_note("Slurm refuses a step of job " + facts.job->job_id +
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

// Whether the ranks can run here without a step, and nobody has asked for more.
bool can_run_in_place(const Facts& facts, const Plan& plan) {
  return plan::is_all_here(facts, plan) && facts.settings.srun_arguments.empty() &&
         facts.settings.route.value.value_or(Route::native) == Route::native;
}

// A mistake in the site's file must not stop a whole cluster. But a line that Slurm understands and
// refuses may be the site's policy at work, so it stays.
bool drop_invalid_site_arguments(Settings& settings, std::string_view said) {
  return std::erase_if(settings.srun_arguments, [&](const auto& argument) {
           if (!settings.is_sites(argument) || !slurm::was_not_understood(argument.value, said))
             return false;
           os::print_warning(argument.origin + ": srun does not understand " +
                             quote(argument.value) + "; trying again without it");
           return true;
         }) > 0;
}

// False if nothing has changed that another plan could help with.
bool learn_from(const run::LaunchResult& result, const Plan& plan, Facts& facts,
                RefusalWait& wait) {
  std::optional<Allocation> job = probe::reread_job(facts.environment);
  const bool has_changed = job && job != facts.job;
  if (has_changed) facts.job = std::move(job);
  if (has_changed || result.kind == Kind::given_up) return true;
  if (is_on(plan.spec, Workaround::step_retry) && wait.waits_out(result.held_messages, facts))
    return true;
  if (drop_invalid_site_arguments(facts.settings, result.held_messages)) return true;
  const bool runs_in_place =
      can_run_in_place(facts, plan) && slurm::is_at_step_limit(result.held_messages);
  facts.slurm.trouble = runs_in_place ? "the job has reached Slurm's MaxStepCount" : "";
  return runs_in_place;
}

}  // namespace

int run_plan(Facts& facts, Plan& plan, std::optional<probe::Ledger>& ledger,
             site::SiteRecord& record) {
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
      os::write_all(STDERR_FILENO, result.held_messages);
      if (result.step >= 0) record.step = std::to_string(result.step);
      for (const Cause& cause : result.causes) record.causes.push_back(cause.name);
      return result.status;
    }
    const std::vector<std::string> said =
        std::exchange(plan, probe::plan_launch(facts, ledger, true)).warnings;
    for (const std::string& warning : plan.warnings) {
      if (!facts.request.quiet && !contains(said, warning)) os::print_warning(warning);
    }
  }
}

}  // namespace instep::mpirun
