#include "diagnose/doctor/findings.h"

#include "mpi/env/rules.h"
#include "mpi/families.h"
#include "mpirun/plan/route.h"

namespace instep::doctor {
namespace {

// The first release with srun --overlap.
constexpr SlurmVersion oldest_slurm{20, 11};

Finding judge_version(const SlurmSite& site) {
  const auto& [major, minor, micro] = site.version;
  if (!site.trouble.empty() || major == 0) {
    return {Grade::fault, "Slurm",
            site.trouble.empty() ? "srun does not report its version" : site.trouble,
            "check SLURM_CONF, and that the srun on PATH is this cluster's"};
  }
  const std::string what = fmt::format("version {}.{:02}.{}", major, minor, micro);
  if (site.version >= oldest_slurm) return {Grade::ok, "Slurm", what};
  return {Grade::fault, "Slurm", what + " is too old",
          fmt::format("instep needs Slurm {}.{} or later", oldest_slurm.major, oldest_slurm.minor)};
}

Finding judge_plugins(const SlurmSite& site) {
  const std::string list = join(site.plugins, ", ");
  for (const std::string name : {"pmix", "pmi2"}) {
    if (contains(site.plugins, name)) continue;
    return {Grade::warning, "plugins", fmt::format("no {}; srun --mpi takes: {}", name, list),
            "an administrator can build Slurm with it; until then instep takes another route"};
  }
  return {Grade::ok, "plugins", list};
}

Finding judge_tracker(const std::string& tracker) {
  if (tracker == "cgroup" || tracker == "linuxproc") {
    return {Grade::ok, "tracker", "proctrack/" + tracker};
  }
  if (tracker.empty()) {
    return {Grade::warning, "tracker", "Slurm's ProctrackType could not be read",
            "check that `scontrol show config` works here"};
  }
  return {Grade::warning, "tracker",
          "under proctrack/" + tracker + ", a process that detaches escapes suspend and clean-up",
          "an administrator can set ProctrackType=proctrack/cgroup"};
}

}  // namespace

Findings judge_slurm(const SlurmSite& site, bool in_job) {
  if (!site.srun.empty())
    return {judge_version(site), judge_plugins(site), judge_tracker(site.tracker)};
  if (!in_job) return {{Grade::ok, "Slurm", "srun is not on PATH, so launches run without it"}};
  return {{Grade::warning, "Slurm", "srun is not on PATH, so ranks can start only on this node",
           "put Slurm's commands on PATH"}};
}

Finding judge_library(const Facts& facts) {
  const MpiLibrary& library = facts.library;
  if (library.family == Family::none) {
    return {Grade::warning, "library", "no MPI library was found",
            "name the program (--doctor ./app), load the MPI's module, or give --library"};
  }
  if (!library.clash.empty()) {
    return {Grade::fault, "library", "the program loads two MPI libraries",
            library.clash + "\nbuild both with the same MPI"};
  }
  const std::string what = mpi::title_of(library) + " (" + library.evidence + ")";
  if (const std::string why = mpi::why_too_old(library); !why.empty()) {
    return {facts.vendor_launcher ? Grade::warning : Grade::fault, "library", what + ": " + why,
            "keep that launcher on PATH, or build the program with a later release"};
  }
  if (facts.slurm.srun.empty()) return {Grade::ok, "library", what};
  Decision plugin;
  const std::string lack = plan::why_no_plugin_serves(facts, plugin);
  if (lack.empty())
    return {Grade::ok, "library", what + " matches the " + plugin.choice + " plugin"};
  if (!library.is_crays && facts.settings.route.value.value_or(Route::native) == Route::native)
    return {Grade::ok, "library", what + " is wired up by instep; " + lack + " on the srun route"};
  return {library.is_crays ? Grade::fault : Grade::warning, "library", what + ": " + lack,
          "the srun route cannot be used until an administrator adds it"};
}

Finding judge_path(const std::string& name, const std::optional<std::string>& found, bool is_ours,
                   const std::string& shims) {
  const std::string fix =
      "after the MPI's module, run: module --force unload instep; module load instep\n"
      "or, without modules: export PATH=" +
      quote(shims) + ":$PATH";
  if (!found) return {Grade::warning, "PATH", "has no " + name, fix};
  if (is_ours) return {Grade::ok, "PATH", name + " is instep"};
  return {Grade::fault, "PATH", name + " is " + *found + ", not instep", fix};
}

Findings judge_variables(const Environment& environment, const std::vector<ExtraRule>& rules,
                         bool pmi_library_exists) {
  Findings findings;
  const env::Launch launch{Route::srun, Protocol::pmi, false};
  const std::vector<EnvironmentChange> made = env::clean(environment, launch, rules);
  std::map<std::pair<std::string, bool>, std::vector<std::string>> strays;
  for (const EnvironmentChange& change : env::clean(environment, launch, {})) {
    const bool kept = std::ranges::count(made, change.name, &EnvironmentChange::name) == 0;
    strays[{change.reason, kept}].push_back(change.name);
  }
  for (const auto& [verdict, names] : strays) {
    findings.push_back(
        {Grade::warning, "variables", fmt::format("{}: {}", fmt::join(names, ", "), verdict.first),
         verdict.second ? "an env_keep setting passes it to the ranks; unset it"
                        : "instep removes it, but other launchers do not; unset it"});
  }
  if (environment.contains("SLURM_MEM_PER_CPU") && environment.contains("SLURM_MEM_PER_NODE")) {
    findings.push_back({Grade::warning, "variables",
                        "SLURM_MEM_PER_CPU and SLURM_MEM_PER_NODE are both set, which kills srun",
                        "instep removes them; for bare srun, unset the one from an earlier job"});
  }
  if (const auto path = lookup(environment, "I_MPI_PMI_LIBRARY"); path && !pmi_library_exists) {
    findings.push_back({Grade::fault, "variables",
                        "I_MPI_PMI_LIBRARY names " + quote(*path) + ", which does not exist",
                        "unset it; instep sets it when it is needed"});
  }
  for (const auto& [name, value] : environment) {
    // "a,^b": Open MPI takes a list to include, or ^ and a list to exclude.
    if (!name.starts_with("OMPI_MCA_") || !contains(value, ",^")) continue;
    findings.push_back(
        {Grade::fault, "variables",
         name + "=" + quote(value) + " has a ^ inside its list, which Open MPI refuses",
         "list what to use, or put one ^ before a list of what to leave out"});
  }
  if (findings.empty()) findings.push_back({Grade::ok, "variables", "no variables conflict"});
  return findings;
}

std::string format_findings(const Findings& findings) {
  constexpr std::string_view grades[] = {"ok", "warning", "FAULT"};
  long long counts[std::size(grades)] = {};
  std::string text;
  for (const Finding& finding : findings) {
    const int grade = static_cast<int>(finding.grade);
    ++counts[grade];
    text += fmt::format("{:<9}{:<11}{}\n", grades[grade], finding.topic, finding.what);
    std::string_view label = "fix:";
    for (const std::string_view line : split(finding.fix, "\n")) {
      text += fmt::format("{:>24} {}\n", std::exchange(label, ""), line);
    }
  }
  return printable(text) + counted(counts[2], "fault") + ", " + counted(counts[1], "warning") +
         "\n";
}

}  // namespace instep::doctor
