// Every wait is bounded, since either launcher may hang.
#include "diagnose/self_test/self_test.h"
#include "os/own_process.h"
#include "os/subprocess.h"

namespace instep::self_test {

using std::chrono::seconds;

Trial run_trial(const Launcher& launcher, std::string_view stage, const Site& site,
                const std::string& directory, const std::function<void()>& suspend) {
  // The slowest start so far tells a hang from a slow cluster.
  static seconds patience(8);
  const bool spawns = stage == "spawn";
  const std::string input(stage == "streams" ? input_bytes : 0, 'x');
  const auto start = os::EventLoop::Clock::now();
  Trial trial;
  os::EventLoop loop;
  os::Children children(loop);
  os::Subprocess process(loop, children,
                         {{launcher.path, "-n", std::to_string(site.ranks - (spawns ? 1 : 0)),
                           directory + (spawns ? "/spawner" : "/program"), std::string(stage)}},
                         launcher.environment, {.signal_when_left = SIGTERM, .input = input},
                         {.ended = [&](int status) { trial.status = status; }});
  const auto wait_for = [&](std::string_view lines, int count, seconds longest) {
    return os::run_until(
               loop, longest,
               [&] { return trial.status || count_lines(process.text(false), lines) >= count; }) &&
           !trial.status;
  };
  const auto wait_a_while = [&](seconds time) { wait_for("nothing", 1, time); };

  if (stage == "start") {
    const bool came_up = wait_for("rank", site.ranks, seconds(60)) || trial.status;
    trial.seconds = std::chrono::duration<double>(os::EventLoop::Clock::now() - start).count();
    if (came_up) patience = std::max(patience, seconds(8 + 3 * static_cast<int>(trial.seconds)));
  } else if (stage == "hold" && wait_for("ready", site.ranks, patience)) {
    if (launcher.has_stacks && site.job) {
      os::Query stacks({os::own_executable(), "--stacks", site.job->job_id}, launcher.environment);
      stacks.wait(seconds(60));
      trial.stacks = stacks.text();
    }
    if (site.why_no_suspend.empty()) {
      suspend();
      wait_for("paused", site.ranks, patience);
    }
    process.send(SIGUSR1);
    wait_for("caught", site.ranks, patience / 2);
    wait_a_while(seconds(1));  // for a second copy
    process.send(SIGTERM);
  }
  if (wait_for("done", 1, patience)) wait_a_while(patience / 2);

  Trial seen = trial;
  for (const int signal : {SIGTERM, SIGKILL}) {
    process.send(signal);
    wait_a_while(seconds(3));
  }
  seen.out = process.text(false);
  seen.err = process.text(true);
  return seen;
}

}  // namespace instep::self_test
