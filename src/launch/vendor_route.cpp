#include <sys/prctl.h>

#include <csignal>

#include "launch/routes.h"
#include "launch/running_clock.h"
#include "model/text.h"
#include "os/process_tree.h"
#include "os/report.h"
#include "os/streams.h"
#include "os/watched_process.h"

namespace instep::launch {

// The library's launcher has our standard streams and our process group, as if the user had run it.
// We stay to keep the time limit, and to pass on the signals that are sent to us alone.
int run_vendor(const Facts& facts, const Plan& plan) {
  const Command& command = plan.attempts.front();
  os::ProcessSpec spec{command.argv.front(), command.argv, &plan.environment, {-1, -1, -1}};
  std::vector<os::Descriptor> files;
  for (const std::string& text : command.files)
    spec.descriptors.push_back(files.emplace_back(os::memory_file(text)).get());
  // SIGTERM, unlike SIGKILL, lets it end its ranks and remove its files.
  spec.prepare = []() -> const char* {
    return prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 ? nullptr : "watch over";
  };

  os::EventLoop loop;
  RunningClock clock(loop);
  std::optional<int> status;
  std::optional<os::WatchedProcess> launcher;
  const auto kill_after_grace = [&] {
    clock.after(std::chrono::seconds(plan.orders.grace_seconds + 5),
                [&] { launcher->send(SIGKILL); });
  };
  const os::SignalWatch signals(loop, os::signals_for_ranks(), [&](const os::Signal& signal) {
    const bool from_slurm = facts.job && os::process_is_named(signal.sender, "slurmstepd");
    const bool suspends = signal.number == SIGTSTP || signal.number == SIGCONT;
    const bool has_it = signal.from_terminal ||
                        (from_slurm && (suspends || plan.orders.slurm_signals_every_process));
    if (!has_it) launcher->send(signal.number);
    if (signal.number == SIGTSTP && !from_slurm) raise(SIGSTOP);
    if (signal.number == SIGTERM || signal.number == SIGHUP) kill_after_grace();
  });
  launcher.emplace(loop, spec, os::WatchedProcess::Kinship::child,
                   [&](const os::Ending& ending) { status = ending.status(); });

  bool timed_out = false;
  const auto limit = facts.request.end.timeout_seconds;
  if (limit) {
    clock.after(std::chrono::seconds(*limit), [&] {
      timed_out = true;
      launcher->send(SIGTERM);
      kill_after_grace();
    });
  }
  while (!status) loop.run_once();
  if (!timed_out) return *status;
  return os::print_error(os::time_limit_error(*limit));
}

}  // namespace instep::launch
