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
  return {Finding::Grade::fault, topic, error.what(),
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
  if (findings.empty()) findings.push_back({Finding::Grade::ok, "settings", quote(path)});
  return findings;
}

// Each check's Error becomes a finding, so that one run shows all that is wrong.
class Examination {
 public:
  Examination(const cli::CommandLine& line, const Environment& environment) : line_(line) {
    facts_.environment = environment;
  }

  Findings run(const std::string& site_file) {
    const Environment& environment = facts_.environment;
    bool can_plan = check("settings", [&] {
      facts_.settings =
          settings::read_settings(line_, environment, os::installation_prefix(), os::read_file);
    });
    check("Slurm", [&] { examine_slurm(); });
    append(findings_, judge_settings(facts_.settings, facts_.slurm, environment));
    if (!site_file.empty()) append(findings_, examine_access(site_file, false));
    can_plan &= check("job", [&] { examine_job(); });
    can_plan &= check("library", [&] { examine_library(); });
    examine_environment();
    if (can_plan && !programs_.empty()) check("launch", [&] { examine_launch(); });
    check("nodes", [&] {
      append(findings_, examine_nodes(facts_, programs_to_check(programs_, environment)));
    });
    return findings_;
  }

 private:
  template <typename Step>
  bool check(const char* topic, Step step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      findings_.push_back(fault_of(topic, error));
      return false;
    }
  }

  void examine_slurm() {
    facts_.slurm = probe::probe_slurm_site(facts_.environment);
    append(findings_, judge_slurm(facts_.slurm, facts_.environment.contains("SLURM_JOB_ID")));
  }

  void examine_job() {
    facts_.job = probe::JobProbe(facts_.environment, probe::JobProbe::Need::record).result();
    append(findings_, Findings{{Finding::Grade::ok, "job",
                                facts_.job ? plan::describe_room(facts_)
                                           : "there is no job, so only this host is checked"}});
  }

  void examine_library() {
    programs_ = cli::programs_of(line_);
    facts_.library =
        probe::find_library(programs_, facts_.settings.library.value, facts_.environment);
    facts_.vendor_launcher = probe::find_vendor_launcher(facts_.library, facts_.environment);
    append(findings_, Findings{judge_library(facts_)});
  }

  void examine_environment() {
    for (const char* name : {"mpirun", "mpiexec"}) {
      const auto found = os::find_on_path(name, facts_.environment);
      append(findings_, Findings{judge_path(name, found, found && probe::is_instep(*found),
                                            os::installation_prefix() + "/libexec/instep")});
    }
    // A bare name is left to the dynamic loader's search.
    const std::string pmi = value_of(facts_.environment, "I_MPI_PMI_LIBRARY");
    append(findings_, judge_variables(facts_.environment, facts_.settings.environment_rules,
                                      !contains(pmi, '/') || access(pmi.c_str(), R_OK) == 0));
  }

  void examine_launch() {
    Facts facts;
    probe::gather_facts(line_, facts_.settings, facts_.environment, os::read_file, facts);
    const Plan plan = plan::make_plan(facts);
    if (plan.vendor) {
      return append(findings_,
                    Findings{{Finding::Grade::warning, "launch", plan.decisions.back().reason,
                              "that launcher runs the line without instep"}});
    }
    append(findings_,
           Findings{{Finding::Grade::ok, "launch",
                     fmt::format("{} by the {} route", counted(plan.spec.layout.size(), "rank"),
                                 name_of(plan.route))}});
  }

  const cli::CommandLine& line_;
  Facts facts_;
  std::vector<Segment> programs_;
  Findings findings_;
};

}  // namespace

int examine(const cli::CommandLine& line, const std::string& site_file,
            const Environment& environment) {
  const Findings findings =
      names_settings_file(line)
          ? examine_settings_file(line.segments[0].argv[0], site_file, environment)
          : Examination(line, environment).run(site_file);
  os::print(format_findings(findings));
  const auto is_fault = [](const Finding& each) { return each.grade == Finding::Grade::fault; };
  return std::ranges::any_of(findings, is_fault) ? 1 : 0;
}

}  // namespace instep::doctor
