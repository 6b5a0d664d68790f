#include "diagnose/doctor/doctor.h"

#include <unistd.h>

#include "mpirun/cli/text_file.h"
#include "mpirun/plan/hosts.h"
#include "mpirun/probe/facts.h"
#include "mpirun/probe/library_probe.h"
#include "mpirun/probe/linked_libraries.h"
#include "mpirun/probe/program_probe.h"
#include "mpirun/probe/slurm_probe.h"
#include "mpirun/settings/settings.h"
#include "os/files.h"
#include "os/installation.h"
#include "os/own_process.h"

namespace instep::doctor {
namespace {

// Enough to pass any wrappers; the program's own arguments do not matter here.
constexpr std::size_t most_checked_words = 64;

// The distinct programs, as they would be looked for. With none named, instep stands in.
std::vector<Segment> programs_to_check(std::vector<Segment> programs,
                                       const Environment& environment) {
  if (programs.empty()) programs.push_back({{os::own_executable()}});
  const std::string here = os::current_directory(environment);
  for (Segment& program : programs) {
    program.argv.resize(std::min(program.argv.size(), most_checked_words));
    program.directory =
        program.directory.empty() ? here : probe::path_from(here, program.directory);
  }
  programs.erase(std::unique(programs.begin(), programs.end(), probe::same_search), programs.end());
  return programs;
}

Finding fault_of(const char* topic, const Error& error) {
  return {Grade::fault, topic, error.what(),
          error.advice().empty() ? "correct that, and try again" : error.advice()};
}

// In place of a program, the doctor takes a file of settings: one that is named so, or plain text.
bool names_settings_file(const cli::CommandLine& line) {
  if (line.segments.size() != 1 || line.segments[0].argv.size() != 1) return false;
  const std::string& path = line.segments[0].argv[0];
  if (path.ends_with(".conf")) return true;
  if (os::is_executable_file(path)) return false;
  const auto text = os::try_read_file(path);
  return text && !text->starts_with("#!") && text->find('\0') == std::string::npos;
}

Findings examine_settings_file(const std::string& path, const std::string& site_file,
                               const Environment& environment) {
  Findings findings;
  try {
    const std::string text = cli::read_required(os::read_file, path, "file of settings");
    findings = judge_settings(settings::read_site_file(path, text),
                              probe::probe_slurm_site(environment), environment);
    append(findings, examine_access(path, probe::real_path(path) != probe::real_path(site_file)));
  } catch (const Error& error) {
    findings.push_back(fault_of("settings", error));
  }
  if (findings.empty()) findings.push_back({Grade::ok, "settings", quote(path)});
  return findings;
}

Findings examine_environment(const Environment& environment, const std::vector<ExtraRule>& rules) {
  Findings findings;
  for (const char* name : {"mpirun", "mpiexec"}) {
    const auto found = os::find_on_path(name, environment);
    findings.push_back(judge_path(name, found, found && probe::is_instep(*found),
                                  os::installation_prefix() + "/libexec/instep"));
  }
  // A bare name is left to the dynamic loader's search.
  const std::string pmi = value_of(environment, "I_MPI_PMI_LIBRARY");
  const bool pmi_exists = !contains(pmi, '/') || access(pmi.c_str(), R_OK) == 0;
  append(findings, judge_variables(environment, rules, pmi_exists));
  return findings;
}

Finding examine_launch(const cli::CommandLine& line, const Facts& known) {
  Facts facts;
  probe::gather_facts(line, known.settings, known.environment, os::read_file, facts);
  const Plan plan = plan::make_plan(facts);
  if (plan.vendor) {
    return {Grade::warning, "launch", plan.decisions.back().reason,
            "that launcher runs the line without instep"};
  }
  return {Grade::ok, "launch",
          fmt::format("{} by the {} route", counted(plan.spec.layout.size(), "rank"),
                      name_of(plan.route))};
}

Findings examine_everything(const cli::CommandLine& line, const std::string& site_file,
                            const Environment& environment) {
  Findings findings;
  // Each check's Error becomes a finding, so that one run shows all that is wrong.
  const auto check = [&](const char* topic, const auto& step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      findings.push_back(fault_of(topic, error));
      return false;
    }
  };
  Facts facts{.environment = environment};
  bool can_plan = check("settings", [&] {
    facts.settings =
        settings::read_settings(line, environment, os::installation_prefix(), os::read_file);
  });
  check("Slurm", [&] {
    facts.slurm = probe::probe_slurm_site(environment);
    append(findings, judge_slurm(facts.slurm, environment.contains("SLURM_JOB_ID")));
  });
  append(findings, judge_settings(facts.settings, facts.slurm, environment));
  if (!site_file.empty()) append(findings, examine_access(site_file, false));
  can_plan &= check("job", [&] {
    facts.job = probe::JobProbe(environment, probe::JobProbe::Need::record).result();
    findings.push_back(
        {Grade::ok, "job",
         facts.job ? plan::describe_room(facts) : "there is no job, so only this host is checked"});
  });
  std::vector<Segment> programs;
  can_plan &= check("library", [&] {
    programs = cli::programs_of(line);
    facts.library = probe::find_library(programs, facts.settings.library.value, environment);
    facts.vendor_launcher = probe::find_vendor_launcher(facts.library, environment);
    findings.push_back(judge_library(facts));
  });
  append(findings, examine_environment(environment, facts.settings.environment_rules));
  if (can_plan && !programs.empty())
    check("launch", [&] { findings.push_back(examine_launch(line, facts)); });
  check("nodes",
        [&] { append(findings, examine_nodes(facts, programs_to_check(programs, environment))); });
  return findings;
}

}  // namespace

int examine(const cli::CommandLine& line, const std::string& site_file,
            const Environment& environment) {
  const Findings findings =
      names_settings_file(line)
          ? examine_settings_file(line.segments[0].argv[0], site_file, environment)
          : examine_everything(line, site_file, environment);
  os::print(format_findings(findings));
  return std::ranges::count(findings, Grade::fault, &Finding::grade) > 0 ? 1 : 0;
}

}  // namespace instep::doctor
