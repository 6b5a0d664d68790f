#include "mpi/env/rank_environment.h"

namespace instep::env {
namespace {

bool has_orte(const LaunchSpec& spec) {
  return spec.library_version > 0 ? spec.library_version < 5 : spec.dialect != Dialect::openmpi5;
}

}  // namespace

void describe_to_open_mpi(const LaunchSpec& spec, const std::vector<Program>& programs,
                          const RankPosition& position, Environment& environment) {
  const auto set = [&](const char* name, const auto& value) {
    // A long command line must not pass the kernel's limit on one variable.
    constexpr std::size_t longest = 1 << 15;
    environment[name] = fmt::format("{}", value).substr(0, longest);
  };
  std::vector<int> sizes;
  std::vector<int> first_ranks;
  for (const Program& program : programs) {
    first_ranks.push_back(sizes.empty() ? 0 : first_ranks.back() + sizes.back());
    sizes.push_back(program.count);
  }
  const std::size_t appnum = program_of(programs, position.rank);
  const std::vector<std::string>& argv = programs[appnum].argv;
  set("OMPI_UNIVERSE_SIZE", spec.universe_size);
  set("OMPI_NUM_APP_CTX", programs.size());
  set("OMPI_APP_CTX_NUM_PROCS", join(sizes, " "));
  set("OMPI_FIRST_RANKS", join(first_ranks, " "));
  set("OMPI_COMMAND", argv[0].substr(has_orte(spec) ? argv[0].rfind('/') + 1 : 0));
  if (argv.size() > 1)
    set("OMPI_ARGV", fmt::format("{}", fmt::join(argv.begin() + 1, argv.end(), " ")));
  set("OMPI_MCA_initial_wdir", programs[appnum].directory);
  if (has_orte(spec)) {
    set("OMPI_MCA_ess_base_vpid", position.rank);
    set("OMPI_MCA_orte_app_num", appnum);
    set("OMPI_MCA_orte_ess_node_rank", position.node_rank);
    set("OMPI_MCA_orte_ess_num_procs", position.size);
    set("OMPI_MCA_orte_num_nodes", position.nodes);
    environment.emplace("OMPI_MCA_mpi_oversubscribe", spec.oversubscribed ? "1" : "0");
  } else {
    set("OMPI_MCA_num_procs", position.size);
    set("OMPI_WORLD_SIZE", position.size);
    set("OMPI_WORLD_LOCAL_SIZE", position.local_size);
  }
}

Environment open_mpi_wire_up(const LaunchSpec& spec, const std::string& launch) {
  // Omni-Path tells jobs apart by this, and version 5 does not start on it without.
  const std::hash<std::string> hash;
  Environment variables{{"OMPI_MCA_orte_precondition_transports",
                         fmt::format("{:016x}-{:016x}", hash(launch), hash(launch + "-"))}};
  if (!has_orte(spec) && spec.protocol != Protocol::both) return variables;
  // Its other ways to tell who started it know only its own launcher, and Slurm if it was built so.
  variables.emplace("OMPI_MCA_schizo", "ompi");
  // Or it would bind itself, as a parameter file says.
  variables.emplace("OMPI_MCA_orte_bound_at_launch", "1");
  return variables;
}

Environment open_mpi_contacts(const LaunchSpec& spec, const std::string& launch, bool takes_help) {
  if (!has_orte(spec)) return {};
  // Nothing connects to it. JAX meets on its host, at a port that it derives from the number.
  const std::string& host = spec.first_host;
  const std::size_t number = (std::hash<std::string>()(launch) % 0x7fff + 1) << 16U;
  const std::string uri = !contains(host, ':') ? fmt::format("{}.0;tcp://{}:0", number, host)
                                               : fmt::format("{}.0;tcp6://[{}]:0", number, host);
  // With a launcher and no name server, it would refuse to connect to a world that it spawned.
  Environment variables{{"OMPI_MCA_orte_hnp_uri", uri}, {"OMPI_MCA_pmix_server_uri", uri}};
  if (takes_help) variables.emplace("OMPI_MCA_orte_local_daemon_uri", uri);
  return variables;
}

}  // namespace instep::env
