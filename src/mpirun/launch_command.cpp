// A launch from its line to its status: probe, plan, check, and run or print.
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "mpi/env/rank_environment.h"
#include "mpirun/commands.h"
#include "mpirun/explain/explain.h"
#include "mpirun/plan/route.h"
#include "mpirun/probe/facts.h"
#include "os/program_search.h"
#include "os/report.h"
#include "os/streams.h"
#include "site/bypass.h"

namespace instep::mpirun {
namespace {

// A missing program is refused before a step is made, if it is to run on this host. Another node
// may have files that this one lacks, so its agent looks for itself.
void check_programs(const Facts& facts, const Plan& plan) {
  if (plan::container_request(facts)) return;
  std::set<std::pair<std::string, std::string>> checked;
  int first_rank = 0;
  for (const Program& program : plan.spec.programs) {
    const int first_node =
        plan.spec.layout.node_of(std::exchange(first_rank, first_rank + program.count));
    const std::string& name = program.argv.front();
    if (plan.nodes[first_node].name != facts.machine.name ||
        !checked.emplace(program.directory, name).second)
      continue;
    os::find_program(program, env::program_environment(plan.environment.variables, program),
                     facts.machine.name);
  }
}

// As far as a pattern is known before the ranks start, its directory is made and tried now.
void check_output_directory(const std::string& pattern) {
  if (pattern.empty()) return;
  const std::string known = pattern.substr(0, pattern.find('%'));
  if (known == pattern && access(known.c_str(), W_OK) == 0) return;
  const std::string directory = std::filesystem::absolute(known + "file").parent_path();
  std::error_code failure;
  std::filesystem::create_directories(directory, failure);
  if (failure) errno = failure.value();
  if (failure || access(directory.c_str(), W_OK) != 0)
    throw os::system_error("write output files in " + quote(directory));
}

void report_pid(const std::string& where) {
  const std::string line = std::to_string(getpid()) + "\n";
  const bool is_stream = where == "-" || where == "+";
  const os::Descriptor file = is_stream ? os::Descriptor() : os::open_output_file(where, false);
  const int descriptor = !is_stream ? file.get() : where == "-" ? STDOUT_FILENO : STDERR_FILENO;
  if (descriptor < 0 || !os::write_all(descriptor, line))
    throw os::system_error("write the process id to " + quote(where));
}

}  // namespace

int launch_command(const cli::CommandLine& line, const Settings& settings,
                   const Environment& environment, site::SiteRecord& record,
                   site::Reporter& reporter) {
  Facts& facts = reporter.facts();
  probe::gather_facts(line, settings, environment, reporter.reader(), facts);
  record.library = facts.library;
  if (line.called_as == "mpirun_rsh" && facts.vendor_launcher)
    facts.vendor_launcher = site::next_on_path(line.called_as, environment);
  const bool is_dry =
      line.action == cli::Action::dry_run || line.action == cli::Action::dry_run_json;
  std::optional<probe::Ledger> ledger;
  Plan plan = probe::plan_launch(facts, ledger, !is_dry);
  if (line.explain) {
    const bool colour = isatty(STDERR_FILENO) != 0 && value_of(environment, "NO_COLOR").empty() &&
                        lookup(environment, "TERM") != "dumb";
    os::write_all(STDERR_FILENO, explain::explain(facts, plan, colour));
  }
  try {
    check_programs(facts, plan);
  } catch (const Error& refusal) {
    reporter.write(&refusal, true);
    throw;
  }
  reporter.write();
  for (const std::string& warning : plan.warnings) {
    if (!facts.request.quiet) os::print_warning(warning);
  }
  if (line.action == cli::Action::dry_run_json) {
    os::print(explain::to_json(facts, plan));
    return 0;
  }
  os::print(explain::requested_displays(facts, plan));
  if (line.action == cli::Action::dry_run) {
    os::print(explain::to_shell_command(facts, plan));
    return 0;
  }
  if (plan.vendor) site::become_vendor(plan, record);
  check_output_directory(facts.request.console.out.file);
  check_output_directory(facts.request.console.err.file);
  if (!facts.request.report_pid.empty()) report_pid(facts.request.report_pid);
  return run_plan(facts, plan, ledger, record);
}

}  // namespace instep::mpirun
