
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "binding/binding.h"
#include "mpi/env/rules.h"
#include "mpirun/cli/option.h"
#include "mpirun/explain/explain.h"
#include "mpirun/ledger/ledger.h"
#include "mpirun/plan/hosts.h"
#include "mpirun/probe/facts.h"
#include "mpirun/probe/linked_libraries.h"
#include "mpirun/settings/settings.h"
#include "os/files.h"
#include "os/installation.h"
#include "os/process.h"
#include "os/report.h"
#include "site/bypass.h"
#include "site/report_command.h"

namespace instep::site {
namespace {

constexpr unsigned observers_seconds = 60;

std::vector<int> node_of_each_rank(const Layout& layout) {
  std::vector<int> nodes;
  layout.for_each_block([&](int node, int, int ranks) { nodes.insert(nodes.end(), ranks, node); });
  return nodes;
}

// How many of the job's CPUs on a node the library's launcher gives a rank. 0: only the node's
// topology tells.
int launchers_width(const Facts& facts, const Plan& plan, const JobNode& node, int ranks) {
  const FamilyTraits& traits = traits_of(facts.library.family);
  if (!traits.binds_in_job || node.cpus <= node.cpus_per_core || ranks > node.tasks)
    return node.cpus;
  if (traits.binds_to_shares) return node.cpus / ranks;
  // Open MPI 4 takes a line with no count for one of few ranks.
  const int count = facts.request.segments.front().count ? plan.spec.layout.size() : 1;
  const Binding usual = binding::default_binding(plan.spec.dialect, count, false);
  return usual.cpus_per_rank ? node.cpus_per_core : 0;
}

// Where the line chooses CPUs, and outside a job, instep binds as the launcher does.
bool changes_binding(const Facts& facts, const Plan& plan) {
  const Request& request = facts.request;
  if (request.binding.chooses_cpus() || plan.spec.oversubscribed) return false;
  if (const auto& sites = facts.settings.default_binding.value)
    return !sites->unbound || traits_of(facts.library.family).binds_in_job;
  const bool binds = plan.spec.binds_shares || plan.route == Route::direct;
  for (std::size_t at = 0; facts.job && at < plan.nodes.size(); ++at) {
    const PlannedNode& node = plan.nodes[at];
    if (node.ranks > 0 && (binds ? node.cpus_per_rank : node.cpus) !=
                              launchers_width(facts, plan, facts.job->nodes[at], node.ranks))
      return true;
  }
  return false;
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
  if (changes_binding(facts, plan)) seen.changes.emplace_back("binding");
  for (const EnvironmentChange& change :
       env::clean(facts.environment, {plan.route, spec.protocol, false},
                  facts.settings.environment_rules)) {
    if (!change.value) seen.removed.push_back(change.name);
  }
  if (!seen.removed.empty()) seen.changes.emplace_back("variables");
}

// A message with _ for each word that could have come from one of these texts, and for each number.
std::string without_words_of(const std::vector<std::string>& texts, std::string_view message) {
  constexpr std::string_view separators = " \t\r\n:;,=/.'\"()[]";
  std::set<std::string_view> theirs;
  for (const std::string& text : texts) {
    for (const std::string_view word : split(text, separators)) theirs.insert(word);
  }
  std::string masked;
  const char* done = message.data();
  for (const std::string_view word : split(message, separators)) {
    const bool is_plain =
        word.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_") ==
        std::string_view::npos;
    const bool is_option = word.starts_with('-') && word.find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ",
                                                                       2) == std::string_view::npos;
    masked.append(done, word.data())
        .append(is_plain && (is_option || !theirs.contains(word)) ? word : "_");
    done = word.data() + word.size();
  }
  return masked.append(done, message.data() + message.size());
}

bool is_pipe(const std::string& path) {
  const bool is_stream = path.starts_with("/dev/std") || path.starts_with("/dev/fd/") ||
                         path.starts_with("/proc/self/");
  std::error_code ignored;
  return path != "/dev/null" && (is_stream || std::filesystem::is_other(path, ignored));
}

// As for a launch, but no probe starts a step.
void gather_facts(const cli::CommandLine& line, const Environment& environment,
                  const cli::FileReader& read, Facts& facts) {
  Settings settings = settings::read_settings(line, environment, os::installation_prefix(), read);
  settings.is_observing = true;
  probe::gather_facts(line, settings, environment, read, facts);
}

// Plans the launch as instep would, but takes nothing out of a pipe.
void plan_as_observer(const std::string& called_as, const std::vector<std::string>& arguments,
                      const Environment& environment, SiteRecord& record) {
  SiteRecord::Observation& seen = *record.observation;
  std::vector<std::string> users_texts = arguments;
  for (const auto& variable : environment) users_texts.push_back(variable.second);
  bool needs_pipe = false;
  const cli::FileReader read = [&](const std::string& path) -> std::optional<std::string> {
    if (is_pipe(path)) {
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
    Facts facts;
    gather_facts(line, environment, read, facts);
    record.library = facts.library;
    const Plan plan = plan::make_plan(facts);
    record.note(plan);
    seen.would = plan.vendor ? "bypass" : "launch";
    if (plan.vendor) {
      record.route = "bypass";
      record.reason = without_words_of(users_texts, record.reason);
    } else {
      note_changes(facts, plan, seen);
    }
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
void record_observation(const std::string& called_as, const std::vector<std::string>& arguments,
                        Settings site, const Environment& environment) {
  site.syslog.value |= site.record_directory.value.empty() && site.site_trouble.empty();
  SiteRecord record(site, environment);
  record.outcome = "observed";
  record.observation = SiteRecord::Observation{};
  const int worker = fork();
  if (worker == 0) {
    alarm(observers_seconds);
    plan_as_observer(called_as, arguments, environment, record);
  } else if (const int signal = worker < 0 ? SIGKILL : os::wait_for(worker).signal; signal != 0) {
    record.reason = signal == SIGALRM ? "instep found no plan in time" : "instep crashed";
  } else {
    record.discard();
  }
  record.write(std::nullopt);
}

// Whatever goes wrong here is a warning, since the launcher runs the line all the same.
void report_and_explain(const std::string& called_as, const std::vector<std::string>& arguments,
                        const Environment& environment) try {
  alarm(observers_seconds);
  Reporter reporter(called_as, arguments, environment, [](const std::string& path) {
    if (is_pipe(path)) throw Error(quote(path) + " is a pipe, which only the launcher may read");
    return os::read_file(path);
  });
  try {
    const cli::CommandLine line = cli::scan(called_as, arguments, environment, reporter.reader());
    gather_facts(line, environment, reporter.reader(), reporter.facts());
    std::optional<probe::Ledger> ledger;
    const Plan plan = probe::plan_launch(reporter.facts(), ledger, false);
    if (line.explain) os::write_all(STDERR_FILENO, explain::explain(reporter.facts(), plan, false));
  } catch (const Error& refusal) {
    os::print_warning(std::string("instep has no plan for this line: ") + refusal.what());
    return reporter.write(&refusal);
  }
  reporter.write();
} catch (const Error& failure) {
  os::print_warning(failure.what());
}

// Does what instep's own options ask, as far as that needs no launch of its own.
void serve_options(const std::vector<cli::GivenOption>& own, const std::string& called_as,
                   const std::vector<std::string>& arguments, const Environment& environment) {
  std::vector<std::string_view> idle;
  for (const cli::GivenOption& given : own) {
    if (!given.option->is("--report --explain")) idle.push_back(given.option->name());
  }
  if (idle.size() < own.size() &&
      !os::run_detached([&] { report_and_explain(called_as, arguments, environment); },
                        std::chrono::seconds(observers_seconds), os::Streams::kept))
    os::print_warning(
        "instep crashed or found no plan in time, so it has nothing to report or explain");
  if (!idle.empty()) {
    os::print_warning(
        fmt::format("{} can have no effect in observe mode, where the library's launcher runs the "
                    "line; INSTEP_MODE=launch turns instep on",
                    fmt::join(idle, ", ")));
  }
}

}  // namespace

bool is_observed(const Settings& site, const Environment& environment) {
  const std::string asked = lower(trim(lookup(environment, "INSTEP_MODE").value_or("")));
  if (asked == "launch" || asked == "observe") return asked == "observe";
  // By variables, since a directory service or the controller could keep the launch waiting.
  const std::pair<std::string, const char*> kinds[] = {{"user:", "SLURM_JOB_USER"},
                                                       {"user:", "USER"},
                                                       {"account:", "SLURM_JOB_ACCOUNT"},
                                                       {"partition:", "SLURM_JOB_PARTITION"}};
  return site.observes.value && std::ranges::none_of(kinds, [&](const auto& kind) {
           const std::string name = kind.first + value_of(environment, kind.second);
           return contains(site.launches_for, name);
         });
}

void observe(const std::string& called_as, const std::vector<std::string>& arguments,
             const Settings& site, const Environment& environment) {
  std::vector<std::string> argv = arguments;
  const std::vector<cli::GivenOption> own = cli::take_own_options(called_as, argv);
  if (cli::has_option(own, "--explain --dry-run --doctor"))
    os::print_warning(
        "in observe mode the library's launcher runs each launch, and this is what instep would "
        "do");
  if (cli::has_option(
          own, "--dry-run --doctor --replay --self-test --stacks --list-ranks --summarize-record"))
    return;

  const auto launcher = next_on_path(called_as, environment);
  const bool is_first = !has_come_back();
  if (!site.site_trouble.empty() && is_first) {
    if (!launcher) return;  // a fault in the site's file stops no job
    os::print_warning(site.site_trouble + "; it may ask for observe mode, so " + quote(*launcher) +
                      " runs this line");
  }
  if (!launcher) {
    throw Error("PATH has no " + quote(called_as) + " but instep, which only observes here",
                "load the MPI's module, or set INSTEP_MODE=launch", exit_status::not_found);
  }
  serve_options(own, called_as, arguments, environment);
  // The launcher must not find a child that it has not started.
  int adopts_orphans = getpid() == 1 ? 1 : 0;
  if (adopts_orphans == 0) prctl(PR_GET_CHILD_SUBREAPER, &adopts_orphans);
  if (adopts_orphans == 0 && is_first)
    os::run_detached([&] { record_observation(called_as, arguments, site, environment); }, {});

  // These launchers look for their helpers beside the first of their name on PATH, which is instep.
  const std::string file = std::filesystem::path(probe::real_path(*launcher)).filename();
  const bool needs_path = file.starts_with("mpiexec.") || file == "mpirun_rsh";
  argv.insert(argv.begin(), needs_path ? *launcher : called_as);
  // A shell leaves the path of the command here.
  if (lookup(environment, "_").value_or("").ends_with("/" + called_as))
    setenv("_", launcher->c_str(), 1);
  become_launcher(*launcher, std::move(argv));
}

}  // namespace instep::site
