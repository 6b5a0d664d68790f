// Hands the process to the launcher, and rehearses the launch in a detached one.
#include "mpirun/observe.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <set>

#include "env/rules.h"
#include "model/family_traits.h"
#include "model/text.h"
#include "mpirun/cli/option.h"
#include "mpirun/cli/values.h"
#include "mpirun/plan/launchers_layout.h"
#include "mpirun/plan/make_plan.h"
#include "mpirun/probe/facts.h"
#include "mpirun/probe/installed_mpi.h"
#include "mpirun/probe/linked_libraries.h"
#include "mpirun/settings/settings.h"
#include "mpirun/site_record.h"
#include "os/files.h"
#include "os/installation.h"
#include "os/process.h"
#include "os/signals.h"

namespace instep::mpirun {
namespace {

constexpr unsigned observers_seconds = 60;

// Runs `work` in a process that is not our child, and has none of our descriptors.
void run_detached(const std::function<void()>& work) {
  int adopts_orphans = getpid() == 1 ? 1 : 0;
  if (adopts_orphans == 0) prctl(PR_GET_CHILD_SUBREAPER, &adopts_orphans);
  if (adopts_orphans != 0) return;
  // Unlike fork's, this child ends without a SIGCHLD, which could stay pending for the launcher.
  const auto child = static_cast<int>(syscall(SYS_clone, 0, 0, 0, 0, 0));
  while (child > 0 && waitpid(child, nullptr, __WALL) < 0 && errno == EINTR) continue;
  if (child != 0) return;
  setsid();
  prctl(PR_SET_NAME, "instep-observe");
  for (const std::string& name : os::list_directory("/proc/self/fd"))
    close(static_cast<int>(to_integer(name).value_or(-1)));
  if (fork() == 0) {
    for (int stream = 0; stream < 3; ++stream) open("/dev/null", O_RDWR);
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    os::reset_signals();
    for (const int number : {SIGCHLD, SIGALRM}) signal(number, SIG_DFL);
    work();
  }
  _exit(0);
}

std::vector<int> node_of_each_rank(const Layout& layout) {
  std::vector<int> nodes;
  layout.for_each_block([&](int node, int, int ranks) { nodes.insert(nodes.end(), ranks, node); });
  return nodes;
}

void note_changes(const Facts& facts, const Plan& plan, SiteRecord::Observation& seen) {
  const LaunchSpec& spec = plan.spec;
  if (const auto theirs = plan::launchers_layout(facts)) {
    seen.launchers_ranks = theirs->size();
    if (theirs->size() != spec.layout.size()) {
      seen.changes.emplace_back("count");
    } else if (node_of_each_rank(*theirs) != node_of_each_rank(spec.layout)) {
      seen.changes.emplace_back("placement");
    }
  }
  if (facts.job && spec.binds_shares && !traits_of(facts.library.family).binds_in_job)
    seen.changes.emplace_back("binding");
  for (const EnvironmentChange& change :
       env::clean(facts.environment, {plan.route, spec.protocol, false},
                  facts.settings.environment_rules)) {
    if (!change.value) seen.removed.push_back(change.name);
  }
  if (!seen.removed.empty()) seen.changes.emplace_back("variables");
}

// Plans the launch as instep would, but starts no step and takes nothing out of a pipe.
void rehearse(const std::string& called_as, const std::vector<std::string>& arguments,
              const Environment& environment, SiteRecord& record) {
  SiteRecord::Observation& seen = *record.observation;
  std::vector<std::string> users_texts = arguments;
  for (const auto& variable : environment) users_texts.push_back(variable.second);
  bool needs_pipe = false;
  const cli::FileReader read = [&](const std::string& path) -> std::optional<std::string> {
    const bool is_stream = path.starts_with("/dev/std") || path.starts_with("/dev/fd/") ||
                           path.starts_with("/proc/self/");
    std::error_code ignored;
    if (path != "/dev/null" && (is_stream || std::filesystem::is_other(path, ignored))) {
      needs_pipe = true;
      return std::nullopt;
    }
    auto text = os::read_file(path);
    if (text) users_texts.push_back(*text);
    return text;
  };
  try {
    const cli::CommandLine line = cli::scan(called_as, arguments, environment, read);
    if (line.action != cli::Action::launch) return record.discard();
    for (const cli::GivenSegment& segment : line.segments) {
      for (const cli::GivenOption& given : segment.options)
        seen.options.emplace(given.option->name());
    }
    if (!line.segments.empty()) record.program = line.segments.front().argv.front();
    Settings settings = settings::read_settings(line, environment, os::installation_prefix(), read);
    settings.is_rehearsal = true;
    Facts facts;
    probe::gather_facts(line, settings, environment, read, facts);
    record.library = facts.library;
    const Plan plan = plan::make_plan(facts);
    record.note(plan);
    note_changes(facts, plan, seen);
    seen.would = "launch";
  } catch (const cli::NeedsBypass& need) {
    seen.would = record.route = "bypass";
    record.reason = without_words_of(users_texts, need.what());
  } catch (const Error& error) {
    seen.would = "refuse";
    record.reason = without_words_of(users_texts, error.what());
  }
  if (needs_pipe) {
    seen = {.options = std::move(seen.options)};
    record.reason = "one of its files is a pipe, which only the launcher may read";
  }
}

// A child does the work, so that its crash or its silence is recorded too.
void record_rehearsal(const std::string& called_as, const std::vector<std::string>& arguments,
                      Settings site, const Environment& environment) {
  site.syslog.value |= site.record_directory.value.empty();
  SiteRecord record(site, environment);
  record.outcome = "observed";
  record.observation = SiteRecord::Observation{};
  const int worker = fork();
  if (worker == 0) {
    alarm(observers_seconds);
    rehearse(called_as, arguments, environment, record);
  } else if (const int signal = worker < 0 ? SIGKILL : os::wait_for(worker).signal; signal != 0) {
    record.reason = signal == SIGALRM ? "instep found no plan in time" : "instep crashed";
  } else {
    record.discard();
  }
  alarm(observers_seconds);
  record.write(std::nullopt);
}

}  // namespace

bool is_observed(const Settings& site, const Environment& environment) {
  const std::string asked = cli::lower(cli::trim(lookup(environment, "INSTEP_MODE").value_or("")));
  if (asked == "launch" || asked == "observe") return asked == "observe";
  // By variables, since a directory service or the controller could keep the launch waiting.
  const std::pair<std::string, const char*> kinds[] = {{"user:", "SLURM_JOB_USER"},
                                                       {"user:", "USER"},
                                                       {"account:", "SLURM_JOB_ACCOUNT"},
                                                       {"partition:", "SLURM_JOB_PARTITION"}};
  return site.observes.value && std::ranges::none_of(kinds, [&](const auto& kind) {
           const std::string name =
               kind.first + std::string(lookup(environment, kind.second).value_or(""));
           return std::ranges::count(site.launches_for, name) > 0;
         });
}

void observe(const std::string& called_as, const std::vector<std::string>& arguments,
             const Settings& site, const Environment& environment) {
  const auto launcher = probe::next_on_path(called_as, environment);
  if (!launcher) {
    throw Error("PATH has no " + quote(called_as) + " but instep, which only observes here",
                "load the MPI's module, or set INSTEP_MODE=launch", exit_status::not_found);
  }
  // Intel's mpirun is a script that calls mpiexec.hydra, and that is the same launch.
  if (called_as != "mpiexec.hydra" || !environment.contains("I_MPI_MPIRUN"))
    run_detached([&] { record_rehearsal(called_as, arguments, site, environment); });

  // Hydra's kin look for their helpers beside the first of their name on PATH, which is instep.
  const std::string file = std::filesystem::path(probe::real_path(*launcher)).filename();
  const bool needs_path = file.starts_with("mpiexec.") || file == "mpirun_rsh";
  std::vector<std::string> argv = arguments;
  argv.insert(argv.begin(), needs_path ? *launcher : called_as);
  // A shell leaves the path of the command here.
  if (lookup(environment, "_").value_or("").ends_with("/" + called_as))
    setenv("_", launcher->c_str(), 1);
  os::hand_over_to(*launcher, std::move(argv));
}

}  // namespace instep::mpirun
