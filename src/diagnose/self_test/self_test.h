// The self-test's checks: each judges what one launch of its program showed.
#pragma once

#include "model/allocation.h"
#include "model/environment.h"

namespace instep::self_test {

constexpr int input_bytes = 50'000;  // Hydra gives up on more than a pipe holds

// The program's modes, in the order in which they are run.
constexpr std::string_view stages[] = {"start", "streams", "exit", "abort", "hold", "spawn"};

struct Site {
  int ranks = 2;
  std::optional<Allocation> job;
  bool has_gpus = false;
  std::string why_no_suspend;  // empty: it can be tried
};

// One launch.
struct Trial {
  std::optional<int> status;  // none: it hung, and was ended
  std::string out;
  std::string err;
  double seconds = 0;
  std::optional<std::string> stacks;  // none: this launcher has no such command
};

struct Mark {
  enum class Kind { passed, failed, skipped };
  Kind kind = Kind::passed;
  std::string detail;
};

// The lines that begin with "NAME=".
int count_lines(std::string_view text, std::string_view name);

struct Row {
  std::string name;
  Mark ours;
  Mark theirs;
  std::string messages;  // instep's standard error in that launch

  // What fails under both launchers is the site's or the library's.
  bool is_worse() const {
    return ours.kind == Mark::Kind::failed && theirs.kind != Mark::Kind::failed;
  }
};

std::vector<Row> judge_stage(std::string_view stage, const Site& site, const Trial& ours,
                             const Trial& theirs);

std::string table_of(const std::vector<Row>& rows, std::string_view their_name);
std::string junit_of(const std::vector<Row>& rows);

struct Launcher {
  std::string path;
  Environment environment;
  bool has_stacks = false;
};

// `directory` has the programs. `suspend` has the job suspended for some seconds, soon.
Trial run_trial(const Launcher& launcher, std::string_view stage, const Site& site,
                const std::string& directory, const std::function<void()>& suspend);

// Lines of the test in the job, which the process that submitted it acts on.
constexpr std::string_view suspend_line = "    suspending the job\n";
constexpr std::string_view passed_line = "instep does no worse than the library's launcher\n";
constexpr std::string_view worse_line = "instep does worse than the library's launcher\n";

// Runs `command` as a batch job, shows its output as it comes, and returns its status.
int run_as_job(const std::vector<std::string>& command, std::vector<std::string> sbatch_options,
               const std::string& directory, const Environment& environment);

bool may_suspend(const std::string& job, const Environment& environment);
void suspend_briefly(const std::string& job, const Environment& environment);

// `arguments` follow --self-test. Returns the exit status.
int run_self_test(const std::vector<std::string>& arguments, Environment environment);

}  // namespace instep::self_test
