#include "probe/slurm_probe.h"

#include <unistd.h>

#include <filesystem>

#include "model/text.h"
#include "os/elf.h"
#include "os/files.h"
#include "os/process_tree.h"
#include "os/report.h"
#include "probe/plugin_probe.h"
#include "slurm/allocation.h"
#include "slurm/configuration.h"

namespace instep::probe {
namespace {

using std::chrono::seconds;
namespace fs = std::filesystem;

bool read_configuration(const fs::path& file, slurm::Configuration& configuration, int depth = 0) {
  constexpr int deepest_include = 8;
  const auto text = depth < deepest_include ? os::try_read_file(file) : std::nullopt;
  if (!text) return false;
  for (const std::string& included : slurm::parse_configuration(*text, configuration)) {
    read_configuration(file.parent_path() / included, configuration, depth + 1);
  }
  return true;
}

std::string output_of(const std::vector<std::string>& argv, const Environment& environment) {
  os::Query query(argv, environment);
  query.wait(seconds(20));
  return query.text();
}

slurm::Configuration find_configuration(const Environment& environment, const fs::path& prefix) {
  slurm::Configuration configuration;
  const auto named = lookup(environment, "SLURM_CONF");
  const std::vector<fs::path> usual = {prefix / "etc/slurm.conf", "/etc/slurm/slurm.conf",
                                       "/run/slurm/conf/slurm.conf"};
  for (const fs::path& file : named ? std::vector<fs::path>{*named} : usual) {
    if (!read_configuration(file, configuration)) continue;
    read_configuration(file.parent_path() / "cgroup.conf", configuration);
    return configuration;
  }
  if (const auto scontrol = os::find_on_path("scontrol", environment)) {
    slurm::parse_configuration(output_of({*scontrol, "show", "config"}, environment),
                               configuration);
  }
  return configuration;
}

// Slurm's programs are linked against a library in the plugin directory, so they name it.
std::vector<std::string> plugin_directories(const slurm::Configuration& configuration,
                                            const std::string& srun) {
  const auto configured = configuration.find("plugindir");
  std::string list;
  if (configured != configuration.end()) {
    list = configured->second;
  } else if (const auto file = os::ElfFile::open(srun)) {
    const os::ElfFile::Linkage linkage = file->linkage();
    list = linkage.runpath.value_or(linkage.rpath.value_or(""));
  }
  const auto directories = split(list, ":");
  return {directories.begin(), directories.end()};
}

}  // namespace

JobProbe::JobProbe(const Environment& environment, Need need)
    : environment_(environment), need_(need), job_id_(slurm::job_id_of(environment)) {
  if (!job_id_) return;
  scontrol_ = os::find_on_path("scontrol", environment);
  if (scontrol_ && need != Need::variables) ask(slurm::hints_at_uncounted_gpus(environment));
  const auto enclosing = slurm::parse_step_title(os::title_of_ancestor("slurmstepd").value_or(""));
  inside_step_ = slurm::is_inside_step(environment, enclosing);
  on_node_ = enclosing ? enclosing->job_id == *job_id_ : !scontrol_;
  // The variables can be trusted only in the job's own batch script.
  if (scontrol_ && need == Need::variables && (!on_node_ || inside_step_)) ask(false);
}

void JobProbe::ask(bool with_details) {
  std::vector<std::string> argv = {*scontrol_, "--local", "show", "job", *job_id_};
  if (with_details) argv.insert(argv.begin() + 1, "--details");
  query_.emplace(argv, environment_);
}

std::string JobProbe::answer() {
  const bool must_know = need_ != Need::record_if_any;
  if (!query_->wait(seconds(3)) && must_know) {
    os::write_all(
        STDERR_FILENO,
        os::format_message("waiting for the Slurm controller to describe job " + *job_id_));
    query_->wait(seconds(120));
  }
  if (query_->succeeded()) return query_->text();
  if (!must_know) return {};
  const auto lines = split(query_->text(), "\n");
  const std::string said = lines.empty() ? "it does not answer" : std::string(lines.back());
  if (said.find("Invalid job id") != std::string::npos) {
    throw Error("job " + *job_id_ + " has ended: the Slurm controller no longer knows it",
                "get a new allocation, or unset SLURM_JOB_ID to run on this host");
  }
  throw Error("cannot ask the Slurm controller about job " + *job_id_ + ": " + said,
              "no step can start without it; see whether it is up with scontrol ping");
}

std::optional<Allocation> JobProbe::result() {
  if (!job_id_) return std::nullopt;
  std::vector<slurm::JobRecord> records;
  if (query_) records = slurm::parse_job_records(answer(), *job_id_);
  if (slurm::needs_details(environment_, records)) {
    ask(true);
    records = slurm::parse_job_records(answer(), *job_id_);
  }
  Allocation job = slurm::read_allocation(environment_, records, inside_step_);
  job.on_node = on_node_;
  return job;
}

SlurmSite probe_slurm_site(const Environment& environment) {
  SlurmSite site;
  site.srun = os::find_on_path("srun", environment).value_or("");
  if (site.srun.empty()) return site;
  site.srun = fs::absolute(site.srun);
  const fs::path prefix = fs::path(site.srun).parent_path().parent_path();
  const slurm::Configuration configuration = find_configuration(environment, prefix);
  slurm::describe_site(configuration, site);
  std::vector<fs::path> library_directories = {prefix / "lib64", prefix / "lib",
                                               "/usr/lib/" INSTEP_MULTIARCH};
  for (const std::string& directory : plugin_directories(configuration, site.srun)) {
    for (std::string& plugin : slurm::plugins_in(os::list_directory(directory))) {
      const bool loads = !plugin.starts_with("pmix") ||
                         pmix_plugin_can_load(directory + "/mpi_" + plugin + ".so", environment);
      if (loads) site.plugins.push_back(std::move(plugin));
    }
    library_directories.insert(library_directories.begin(),
                               {directory, fs::path(directory).parent_path()});
  }
  if (site.plugins.empty())
    site.plugins = slurm::parse_plugin_list(output_of({site.srun, "--mpi=list"}, environment));
  for (const fs::path& directory : library_directories) {
    const fs::path library = directory / "libpmi2.so.0";
    if (site.libpmi2.empty() && access(library.c_str(), R_OK) == 0) site.libpmi2 = library;
  }
  return site;
}

}  // namespace instep::probe
