#include "mpirun/probe/facts.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "binding/binding.h"
#include "binding/parts.h"
#include "hardware/topology.h"
#include "mpirun/probe/library_probe.h"
#include "mpirun/probe/node_survey.h"
#include "mpirun/probe/slurm_probe.h"
#include "mpirun/settings/settings.h"
#include "os/files.h"
#include "os/installation.h"
#include "os/own_process.h"
#include "slurm/configuration.h"

namespace instep::probe {
namespace {

// Each measures its descendants, and would otherwise see only mpirun and srun.
constexpr std::string_view measuring_tools =
    "time perf likwid-perfctr likwid-powermet nsys ncu vtune amplxe-cl advisor rocprofv3 "
    "hyperfine psrecord runexec";

std::filesystem::path mounts_of(int pid) {
  std::error_code in_another_user_namespace;
  return std::filesystem::read_symlink("/proc/" + std::to_string(pid) + "/ns/mnt",
                                       in_another_user_namespace);
}

std::string status_of(int pid, const std::string& name) {
  return std::string(os::status_value(os::process_file(pid, "status"), name));
}

// Compares this process with the one that Slurm started, which is as a new step's would be.
void look_at_ancestors(Facts& facts) {
  std::string& wrapping = facts.machine.wrapping;
  int task = getpid();
  int parent = getppid();
  for (; parent > 1 && !os::process_is_slurms(parent); parent = os::parent_of(task = parent)) {
    std::string name = os::process_file(parent, "comm");
    name.erase(std::min(name.find('\n'), name.size()));
    if (is_among(name, measuring_tools)) wrapping = "mpirun runs under " + name;
  }
  if (parent <= 1) task = getpid();
  if (status_of(getpid(), "TracerPid") != "0") wrapping = "mpirun is being traced";
  if (status_of(task, "Gid") != status_of(getpid(), "Gid")) wrapping = "mpirun has another group";
  facts.machine.has_own_mounts = task == getpid()
                                     ? !contains(os::process_file(task, "uid_map"), " 4294967295")
                                     : mounts_of(task) != mounts_of(getpid());
  if (facts.machine.has_own_mounts) wrapping = "mpirun is in a mount namespace of its own";
  if (status_of(task, "Cpus_allowed") != status_of(getpid(), "Cpus_allowed"))
    facts.caller.cpus = os::allowed_cpus();
}

// What a child of mpirun would inherit from it, and what wraps it.
void describe_caller(Facts& facts) {
  CallerState& caller = facts.caller;
  for (int resource = 0; resource < RLIM_NLIMITS; ++resource) {
    rlimit limit{};
    if (getrlimit(static_cast<decltype(RLIMIT_CPU)>(resource), &limit) == 0)
      caller.limits.push_back({resource, limit.rlim_cur});
  }
  caller.niceness = getpriority(PRIO_PROCESS, 0);
  const mode_t mask = umask(0);
  umask(mask);
  caller.umask = static_cast<int>(mask);
  if (!facts.job || !facts.job->on_node) return;
  caller.policies = os::own_policies();
  look_at_ancestors(facts);
}

bool names_hosts(const Request& request) {
  return !request.hosts.entries.empty() ||
         std::ranges::any_of(request.segments,
                             [](const Segment& segment) { return !segment.hosts.entries.empty(); });
}

// Slurm's name for this host, which may not be the host's own.
std::string node_name(const Facts& facts) {
  std::string host = os::host_name();
  if (!facts.job) return host;
  const std::string short_name = host.substr(0, host.find('.'));
  // The variable may have come along from another node, to a login node.
  const std::string by_slurm =
      facts.job->on_node ? value_of(facts.environment, "SLURMD_NODENAME") : "";
  for (const std::string& name : {by_slurm, host, short_name}) {
    for (const JobNode& node : facts.job->nodes) {
      if (!name.empty() && (node.name == name || node.host_name == name)) return node.name;
    }
  }
  return host;
}

// A login node need not be built like the job's nodes, so from there one of those is asked.
int parts_per_node(const Facts& facts, Level level) {
  if (!facts.machine.topology_file.empty())
    return binding::count_parts(*facts.machine.topology, level);
  const auto is_here = [&](const JobNode& node) { return node.name == facts.machine.name; };
  if (facts.job && !facts.slurm.srun.empty() && !facts.settings.is_observing &&
      std::ranges::none_of(facts.job->nodes, is_here) && facts.job->from_record) {
    slurm::RunningJob first_node = slurm::components_of(*facts.job).front();
    first_node.nodes = 1;
    first_node.node_list = facts.job->nodes.front().name;
    NodeSurvey survey("topology", {first_node}, facts.slurm, facts.environment);
    const auto counts = survey.ask<int>(level, std::chrono::seconds(60));
    if (!counts.empty()) return counts.begin()->second;
    throw Error("cannot learn how the job's nodes are built: " + survey.finish(),
                "give a count for each node instead");
  }
  return binding::count_parts(hardware::load_topology(), level);
}

void read_topology(const std::string& file, Machine& machine) {
  machine.topology_file = file;
  machine.topology = file.empty() ? hardware::load_topology(hardware::Devices::gpus)
                                  : hardware::read_topology_file(file);
  machine.allowed = machine.topology->is_this_node ? os::allowed_cpus()
                                                   : binding::cpus_of(machine.topology->threads);
}

void describe_machine(Facts& facts) {
  Machine& machine = facts.machine;
  machine.name = node_name(facts);
  if (names_hosts(facts.request)) {
    machine.addresses = os::host_addresses();
    machine.addresses.push_back(os::host_name());
  }
  if (!machine.topology_file.empty()) {
    machine.cpus = static_cast<int>(machine.allowed.size());
    machine.cores = binding::count_parts(*machine.topology, Level::core);
  } else if (!facts.job) {
    const CpuSet cpus = os::allowed_cpus();
    machine.cpus = static_cast<int>(cpus.size());
    machine.cores = hardware::count_cores(cpus);
  }
  if (const auto& parts = facts.request.binding.ranks_per_part)
    machine.parts_per_node = parts_per_node(facts, parts->level);
  machine.directory = os::current_directory(facts.environment);
  machine.helper = os::private_file("instep-rank");
  machine.agent = os::private_file("instep-agent");
}

// By the same name, since that may choose the dialect.
std::vector<std::string> invocation_of(const cli::CommandLine& line) {
  const std::string shim = os::installation_prefix() + "/libexec/instep/" + line.called_as;
  std::vector<std::string> words = cli::arguments_to_launch(line);
  words.insert(words.begin(), os::is_executable_file(shim) ? shim : os::own_executable());
  return words;
}

JobProbe::Need need_of(const cli::CommandLine& line, const Settings& settings) {
  if (line.action != cli::Action::launch) return JobProbe::Need::record_if_any;
  return settings.in_place.value ? JobProbe::Need::variables : JobProbe::Need::stored_record;
}

}  // namespace

std::string count_parts_here(std::string_view level) {
  return channel::encode(
      binding::count_parts(hardware::load_topology(), channel::decode<Level>(level)));
}

void gather_facts(const cli::CommandLine& line, const Settings& settings,
                  const Environment& environment, const cli::FileReader& read, Facts& facts) {
  JobProbe job(environment, need_of(line, settings));
  const bool is_reported = !line.report_file.empty();
  facts.settings = settings;
  facts.environment = environment;
  if (line.action == cli::Action::dry_run || is_reported) facts.invocation = invocation_of(line);
  facts.library = find_library(cli::programs_of(line), settings.library.value, environment);
  probe_wire_up(facts.library, environment);
  facts.request = settings::read_request(line, facts, read);
  const ForLauncher& for_launcher = facts.request.for_launcher;
  if (is_reported || !for_launcher.reason.empty() || !for_launcher.reason_for_remote_hosts.empty())
    facts.vendor_launcher = find_vendor_launcher(facts.library, environment);
  facts.job = job.result(facts.request.end.timeout_seconds);
  if (facts.job) {
    facts.slurm = probe_slurm_site(environment, job.trouble());
    slurm::describe_nodes(facts.slurm.node_lines, *facts.job);
    slurm::keep_tasks_per_core(environment, *facts.job);
  }
  if (line.explain || is_reported) read_topology(line.topology_file, facts.machine);
  describe_machine(facts);
  describe_caller(facts);
  if (names_hosts(facts.request)) find_host_aliases(facts);
}

std::optional<Allocation> reread_job(const Environment& environment) {
  std::optional<Allocation> job = JobProbe(environment, JobProbe::Need::news).result();
  if (!job || !job->from_record) return std::nullopt;
  slurm::describe_nodes(probe_slurm_site(environment).node_lines, *job);
  slurm::keep_tasks_per_core(environment, *job);
  return job;
}

}  // namespace instep::probe
