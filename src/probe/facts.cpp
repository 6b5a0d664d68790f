#include "probe/facts.h"

#include <algorithm>

#include "env/rules.h"
#include "model/text.h"
#include "os/files.h"
#include "os/host.h"
#include "os/installation.h"
#include "os/topology.h"
#include "place/binding.h"
#include "probe/library_probe.h"
#include "probe/slurm_probe.h"
#include "slurm/allocation.h"

namespace instep::probe {
namespace {

bool names_hosts(const Request& request) {
  return !request.hosts.entries.empty() ||
         std::any_of(request.segments.begin(), request.segments.end(),
                     [](const Segment& segment) { return !segment.hosts.entries.empty(); });
}

// Slurm's name for this host, which may not be the host's own.
std::string node_name(const Facts& facts) {
  std::string host = os::host_name();
  if (!facts.job) return host;
  const std::string short_name = host.substr(0, host.find('.'));
  // The variable may have come along from another node, to a login node.
  const std::string by_slurm(
      facts.job->on_node ? lookup(facts.environment, "SLURMD_NODENAME").value_or("") : "");
  for (const std::string& name : {by_slurm, host, short_name}) {
    const auto is_named = [&](const JobNode& node) { return node.name == name; };
    if (std::any_of(facts.job->nodes.begin(), facts.job->nodes.end(), is_named)) return name;
  }
  return host;
}

// A login node need not be built like the job's nodes, so from there one of those is asked.
int parts_per_node(const Facts& facts, Level level) {
  const auto is_here = [&](const JobNode& node) { return node.name == facts.machine.name; };
  if (facts.job && !facts.slurm.srun.empty() &&
      std::none_of(facts.job->nodes.begin(), facts.job->nodes.end(), is_here) &&
      facts.job->from_record) {
    Environment environment = facts.environment;
    for (const auto& change : env::clean(environment, {Route::srun, Protocol::none, true}, {}))
      environment.erase(change.name);
    os::Query query({facts.slurm.srun, "--nodes=1", "--ntasks=1", "--overlap", "--mem=0",
                     "--mpi=none", "--export=ALL", os::own_executable(),
                     std::string(count_parts_argument), std::to_string(static_cast<int>(level))},
                    environment);
    query.wait(std::chrono::seconds(60));
    const auto lines = split(query.text(), "\n");
    if (const auto count = lines.empty() ? std::nullopt : to_integer(lines.back()))
      return static_cast<int>(*count);
    throw Error("cannot learn how the job's nodes are built: " + query.text(),
                "give a count for each node instead");
  }
  return place::count_parts(os::load_topology(), level);
}

void describe_machine(Facts& facts) {
  Machine& machine = facts.machine;
  machine.name = node_name(facts);
  if (names_hosts(facts.request)) {
    machine.addresses = os::host_addresses();
    machine.addresses.push_back(os::host_name());
  }
  if (!facts.job) {
    const CpuSet cpus = os::allowed_cpus();
    machine.cpus = static_cast<int>(cpus.size());
    machine.cores = os::count_cores(cpus);
  }
  if (const auto& parts = facts.request.binding.ranks_per_part)
    machine.parts_per_node = parts_per_node(facts, parts->level);
  machine.directory = os::current_directory(facts.environment);
  machine.helper = os::private_file("instep-rank");
  machine.prrte_padding = os::private_file("prrte-padding.so");
}

}  // namespace

Facts gather_facts(const cli::CommandLine& line, const Settings& settings,
                   const Environment& environment) {
  const bool launches = line.action == cli::Action::launch;
  JobProbe job(environment, !launches                 ? JobProbe::Need::record_if_any
                            : settings.in_place.value ? JobProbe::Need::variables
                                                      : JobProbe::Need::record);
  Facts facts;
  facts.settings = settings;
  facts.environment = environment;
  facts.library = find_library(cli::programs_of(line), settings.library.value, environment);
  facts.request = cli::interpret(line, cli::dialect_of(line.called_as, facts.library),
                                 facts.library, environment, os::read_file);
  const bool in_job = slurm::job_id_of(environment).has_value();
  if (in_job) facts.slurm = probe_slurm_site(environment);
  if (in_job || line.explain || !launches || settings.route.value || names_hosts(facts.request) ||
      !facts.request.vendor_options.empty()) {
    facts.vendor_launcher = find_vendor_launcher(facts.library, environment);
  }
  facts.job = job.result();
  describe_machine(facts);
  return facts;
}

}  // namespace instep::probe
