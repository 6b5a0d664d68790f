#include "mpirun/probe/slurm_probe.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "mpirun/probe/store.h"
#include "os/elf.h"
#include "os/files.h"
#include "os/own_process.h"
#include "os/report.h"
#include "slurm/allocation.h"
#include "slurm/configuration.h"

namespace instep::probe {
namespace {

using std::chrono::seconds;
namespace fs = std::filesystem;

// Every relative name is taken from slurm.conf's own folder.
bool read_configuration(const fs::path& folder, const fs::path& file,
                        slurm::Configuration& configuration, int depth = 0) {
  constexpr int deepest_include = 8;
  const auto text = depth < deepest_include ? os::try_read_file(folder / file) : std::nullopt;
  if (!text) return false;
  slurm::parse_configuration(*text, configuration, [&](const std::string& included) {
    read_configuration(folder, included, configuration, depth + 1);
  });
  return true;
}

// slurm.conf, as a command of the Slurm that `program` belongs to would find it.
std::optional<fs::path> find_configuration_file(const Environment& environment,
                                                const fs::path& program) {
  if (const auto named = lookup(environment, "SLURM_CONF"); named && !named->empty()) return *named;
  for (const fs::path& file :
       {program.parent_path().parent_path() / "etc/slurm.conf", fs::path("/etc/slurm/slurm.conf"),
        fs::path("/run/slurm/conf/slurm.conf")}) {
    if (access(file.c_str(), R_OK) == 0) return file;
  }
  return std::nullopt;
}

// Slurm's commands wait a minute for a file that SLURM_CONF names, and then fail.
std::string trouble_with_configuration(const Environment& environment) {
  const std::string file = value_of(environment, "SLURM_CONF");
  if (file.empty() || access(file.c_str(), R_OK) == 0) return {};
  const std::string cause = std::strerror(errno);
  return "slurm.conf cannot be read (SLURM_CONF is " + quote(file) + ": " + cause + ")";
}

// Tells this job, as it is now, from an earlier one with its number and from itself before it was
// requeued or resized.
std::string stored_name(std::string_view kind, const Environment& environment,
                        const fs::path& program) {
  std::string identity;
  for (const char* name :
       {"SLURM_CLUSTER_NAME", "SLURM_JOB_START_TIME", "SLURM_RESTART_COUNT", "SLURM_JOB_NODELIST",
        "SLURM_JOB_CPUS_PER_NODE", "SLURM_HET_SIZE", "SLURM_SUBMIT_DIR", "SLURM_SUBMIT_HOST"}) {
    identity.append(lookup(environment, name).value_or("")).push_back('\0');
  }
  struct stat status {};
  const auto file = find_configuration_file(environment, program);
  if (file && stat(file->c_str(), &status) == 0) {
    identity += fmt::format("{} {} {}.{}", status.st_dev, status.st_ino, status.st_mtim.tv_sec,
                            status.st_mtim.tv_nsec);
  }
  return name_in_store(kind, lookup(environment, "SLURM_JOB_ID").value_or(""), identity);
}

bool read_files(const Environment& environment, const fs::path& srun,
                slurm::Configuration& configuration) {
  const fs::path file = find_configuration_file(environment, srun).value_or("");
  const fs::path folder = file.parent_path();
  if (!read_configuration(folder, file.filename(), configuration)) return false;
  for (const char* name : {"cgroup.conf", "mpi.conf"})
    read_configuration(folder, name, configuration);
  if (access((folder / "topology.yaml").c_str(), F_OK) == 0)
    configuration["topologyplugin"] = "topology.yaml";
  return true;
}

// Once in a job.
std::string ask_for_configuration(const Environment& environment, const fs::path& srun) {
  const bool in_job = environment.contains("SLURM_JOB_ID");
  const std::string name = stored_name("config", environment, srun);
  if (auto stored = in_job ? read_from_store(name) : std::nullopt) return std::move(*stored);
  if (!os::find_on_path("scontrol", environment)) return {};
  os::Query query({"scontrol", "show", "config"}, environment);
  if (query.wait(seconds(20)) && query.succeeded() && in_job) write_to_store(name, query.text());
  return query.text();
}

// Slurm's programs are linked against a library in the plugin directory, so they name it.
std::vector<std::string> plugin_directories(const slurm::Configuration& configuration,
                                            const std::string& srun) {
  std::string list;
  if (const auto configured = configuration.find("plugindir"); configured != configuration.end()) {
    list = configured->second;
  } else if (const auto file = os::ElfFile::open(srun)) {
    const os::ElfFile::Linkage linkage = file->linkage();
    list = linkage.runpath.value_or(linkage.rpath.value_or(""));
  }
  const auto directories = split(list, ":");
  return {directories.begin(), directories.end()};
}

}  // namespace

void JobQuery::ask(Detail detail, const std::function<void(const Answer&)>& reply) {
  const std::string job = value_of(environment_, "SLURM_JOB_ID");
  Command command{{"scontrol", "--local", "show", "job", job}};
  if (detail == Detail::shares) command.argv.insert(command.argv.begin() + 1, "--details");
  Environment environment = environment_;
  environment["SLURM_TIME_FORMAT"] = "%s";
  const auto ended = [this, job, reply](int status) {
    const std::string& out = scontrol_->text(false);
    reply(status == 0 ? Answer{slurm::parse_job_records(out, job), out}
                      : Answer{{}, out + scontrol_->text(true)});
  };
  try {
    scontrol_.emplace(loop_, children_, command, environment, os::Subprocess::Options{},
                      os::Subprocess::Handlers{.ended = ended});
  } catch (const Error& error) {
    reply({{}, error.what()});
  }
}

JobProbe::JobProbe(const Environment& environment, Need need)
    : environment_(environment), need_(need), job_id_(slurm::job_id_of(environment)) {
  if (!job_id_) return;
  const auto scontrol = os::find_on_path("scontrol", environment);
  const auto enclosing = slurm::parse_step_title(os::title_of_ancestor("slurmstepd").value_or(""));
  inside_step_ = slurm::is_inside_step(environment, enclosing);
  on_node_ = enclosing ? enclosing->job_id == *job_id_ : !scontrol;
  if (!scontrol) return;
  trouble_ = trouble_with_configuration(environment);
  if (!trouble_.empty()) return;
  stored_name_ = stored_name("job", environment, *scontrol);
  if (need == Need::stored_record || need == Need::variables) {
    records_ = slurm::parse_job_records(read_from_store(stored_name_).value_or(""), *job_id_);
  }
  // The variables can be trusted only in the job's own batch script.
  if (!records_.empty() || (need == Need::variables && on_node_ && !inside_step_)) return;
  has_asked_ = true;
  os::take_continuation();
  ask();
}

// An scontrol that was suspended with the job may have lost its connections.
void JobProbe::ask() {
  query_.ask(JobQuery::Detail::shares, [this](const JobQuery::Answer& answer) {
    if (answer.records.empty() && os::take_continuation()) return ask();
    answer_ = answer;
  });
}

bool JobProbe::can_do_without_controller() const {
  if (need_ == Need::record) return false;
  const std::string host = os::host_name();
  const auto nodes = lookup(environment_, "SLURM_JOB_NODELIST");
  return !environment_.contains("SLURM_HET_SIZE") && nodes &&
         (nodes == host || nodes == host.substr(0, host.find('.')) ||
          (on_node_ && nodes == lookup(environment_, "SLURMD_NODENAME")));
}

void JobProbe::wait_for_controller(std::optional<int> timeout_seconds) {
  constexpr seconds moment(3);
  const seconds patience = need_ == Need::record_if_any  ? moment
                           : need_ == Need::news         ? seconds(10)
                           : can_do_without_controller() ? seconds(5)
                                                         : seconds(120);
  const seconds limit = timeout_seconds ? std::min(seconds(*timeout_seconds), patience) : patience;
  const auto has_answer = [this] { return answer_.has_value(); };
  if (os::run_until(loop_, std::min(limit, moment), has_answer)) return;
  if (patience > seconds(10) && limit > moment) {
    os::print_note("waiting for the Slurm controller to describe job " + *job_id_);
  }
  if (os::run_until(loop_, limit - moment, has_answer) || need_ == Need::record_if_any) return;
  if (timeout_seconds && seconds(*timeout_seconds) == limit) {
    throw Error(fmt::format("the timeout of {} s ran out while the Slurm controller did not answer",
                            *timeout_seconds),
                "see whether it is up with scontrol ping", exit_status::timed_out);
  }
}

void JobProbe::take(const JobQuery::Answer& answer) {
  records_ = answer.records;
  const auto runs = [](const slurm::JobRecord& record) { return record.state == "RUNNING"; };
  if (!records_.empty()) {
    return std::ranges::all_of(records_, runs) ? write_to_store(stored_name_, answer.text)
                                               : remove_from_store(stored_name_);
  }
  if (need_ == Need::record_if_any) return;
  const auto lines = split(answer.text, "\n");
  const std::string said(lines.empty() ? "it does not answer" : lines.back());
  if (contains(said, "Invalid job id")) {
    remove_from_store(stored_name_);
    throw Error("job " + *job_id_ + " has ended: the Slurm controller no longer knows it",
                "get a new allocation, or unset SLURM_JOB_ID to run on this host");
  }
  if (need_ != Need::news && !can_do_without_controller()) {
    throw Error("cannot ask the Slurm controller about job " + *job_id_ + ": " + said,
                "no step can start without it; see whether it is up with scontrol ping");
  }
  trouble_ = "the Slurm controller cannot be asked (" + said + ")";
}

std::optional<Allocation> JobProbe::result(std::optional<int> timeout_seconds) {
  if (!job_id_) return std::nullopt;
  if (need_ == Need::record && !trouble_.empty()) {
    throw Error(trouble_, "name a file that this host has, or unset the variable");
  }
  if (has_asked_) {
    wait_for_controller(timeout_seconds);
    take(answer_.value_or(JobQuery::Answer{}));
  }
  Allocation job = slurm::read_allocation(environment_, records_, inside_step_);
  job.on_node = on_node_;
  // Without the variable, which a script may have dropped, the process tree still shows it.
  job.is_nested = environment_.contains(launch_id_variable) ||
                  (inside_step_ && os::title_of_ancestor("instep-rank"));
  return job;
}

SlurmSite probe_slurm_site(const Environment& environment, const std::string& trouble) {
  SlurmSite site;
  site.srun = os::find_on_path("srun", environment).value_or("");
  if (site.srun.empty()) return site;
  site.srun = fs::absolute(site.srun);
  site.trouble = trouble.empty() ? trouble_with_configuration(environment) : trouble;
  const fs::path prefix = fs::path(site.srun).parent_path().parent_path();
  slurm::Configuration configuration;
  // A site may have no files on its nodes, or an srun that is a wrapper and names no directory.
  const bool files_tell_all = read_files(environment, site.srun, configuration) &&
                              !plugin_directories(configuration, site.srun).empty();
  if (!files_tell_all && site.trouble.empty())
    slurm::parse_configuration(ask_for_configuration(environment, site.srun), configuration);
  std::vector<fs::path> library_directories = {prefix / "lib64", prefix / "lib",
                                               "/usr/lib/" INSTEP_MULTIARCH};
  for (const std::string& directory : plugin_directories(configuration, site.srun)) {
    add_plugins_in(directory, environment, site);
    library_directories.insert(library_directories.begin(),
                               {directory, fs::path(directory).parent_path()});
  }
  slurm::describe_site(configuration, site);
  for (const fs::path& directory : library_directories) {
    const fs::path library = directory / "libpmi2.so.0";
    if (site.libpmi2.empty() && access(library.c_str(), R_OK) == 0) site.libpmi2 = library;
  }
  return site;
}

}  // namespace instep::probe
