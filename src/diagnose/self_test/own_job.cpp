// Through sbatch, so that the test runs where users' scripts do.
#include <fstream>
#include <thread>

#include "diagnose/self_test/self_test.h"
#include "model/lists.h"
#include "model/text.h"
#include "os/files.h"
#include "os/report.h"
#include "os/subprocess.h"

namespace instep::self_test {
namespace {

// What it prints, unless it fails and `must_succeed`.
std::string ask_slurm(const std::vector<std::string>& argv, const Environment& environment,
                      bool must_succeed = false) {
  os::Query query(argv, environment);
  query.wait(std::chrono::seconds(120));
  if (must_succeed && !query.succeeded()) throw Error(argv[0] + " failed", query.text());
  return query.text();
}

}  // namespace

// Resuming a job that runs changes nothing, and Slurm checks the right first.
bool may_suspend(const std::string& job, const Environment& environment) {
  return !contains(ask_slurm({"scontrol", "resume", job}, environment), "denied");
}

void suspend_briefly(const std::string& job, const Environment& environment) {
  ask_slurm({"scontrol", "suspend", job}, environment);
  // Slurm's SIGSTOP follows its SIGTSTP by two seconds.
  std::this_thread::sleep_for(std::chrono::milliseconds(4500));
  ask_slurm({"scontrol", "resume", job}, environment);
}

int run_as_job(const std::vector<std::string>& command, std::vector<std::string> sbatch_options,
               const std::string& directory, const Environment& environment) {
  const std::string script = directory + "/job.sh";
  const std::string output = directory + "/output";
  std::ofstream(script)
      << "#!/bin/sh\n#SBATCH --job-name=instep-self-test --time=10\nexec \"$@\"\n";
  std::ofstream(output).flush();
  const auto names_size = [](std::string_view word) {
    return starts_with_any(word, "-N -n --nodes --ntasks -w --nodelist");
  };
  std::vector<std::string> argv{"sbatch", "--parsable"};
  if (std::ranges::none_of(sbatch_options, names_size))
    argv.insert(argv.end(), {"--nodes=2", "--ntasks-per-node=2"});
  append(argv, sbatch_options);
  argv.insert(argv.end(),
              {"--output=" + output, "--error=" + output, "--open-mode=append", script});
  append(argv, command);

  os::EventLoop loop;
  int interrupt = 0;
  const os::SignalWatch signals(loop, {SIGINT, SIGTERM, SIGHUP},
                                [&](const os::Signal& signal) { interrupt = signal.number; });
  const std::string said = ask_slurm(argv, environment, true);
  const std::string job(split(split(said, "\n").back(), ";").front());
  os::print("waiting for job " + job + "\n");
  std::string shown;
  for (int looks = 1, looks_since_end = 0; interrupt == 0 && looks_since_end < 15; ++looks) {
    os::run_until(loop, std::chrono::milliseconds(200), [&] { return interrupt != 0; });
    std::string text = os::text_of_file(output);
    text.resize(text.rfind('\n') + 1);
    const std::string news = text.substr(std::min(shown.size(), text.size()));
    os::print(news);
    shown += news;
    if (contains(news, suspend_line)) suspend_briefly(job, environment);
    if (news.ends_with(passed_line) || news.ends_with(worse_line))
      return news.ends_with(worse_line) ? 1 : 0;
    // A shared file system may show the last lines late.
    if (looks_since_end > 0) ++looks_since_end;
    if (looks_since_end == 0 && looks % 25 == 0) {
      const std::string state =
          ask_slurm({"squeue", "--noheader", "--format=%T", "--jobs=" + job}, environment);
      if (state.empty() || contains(state, "Invalid job id")) looks_since_end = 1;
    }
  }
  if (interrupt == 0) {
    throw Error("job " + job + " ended before the self-test did",
                shown.empty() ? "run it in a directory that the nodes share" : "");
  }
  ask_slurm({"scancel", job}, environment);
  return exit_status::signal_base + interrupt;
}

}  // namespace instep::self_test
