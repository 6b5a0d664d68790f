#include "wireup/pmix/job_info.h"

namespace instep::pmix {
namespace {

// Long maps are compressed and hold NULs, so they are not text.
void add_maps(InfoList& info, const ServerSettings& settings, const Layout& layout) {
  std::vector<std::string> ranks_by_node(layout.node_count());
  layout.for_each_block([&](int node, int first, int count) {
    std::string& list = ranks_by_node[node];
    for (int rank = first; rank < first + count; ++rank)
      list.append(list.empty() ? "" : ",").append(std::to_string(rank));
  });
  std::vector<std::string_view> names;
  for (std::size_t node = 0; node < ranks_by_node.size(); ++node) {
    if (!ranks_by_node[node].empty()) names.push_back(settings.node_names[node]);
  }
  std::erase(ranks_by_node, "");
  char* nodes = nullptr;
  char* processes = nullptr;
  PMIx_generate_regex(join(names, ",").c_str(), &nodes);
  PMIx_generate_ppn(join(ranks_by_node, ";").c_str(), &processes);
  info.add_u32(PMIX_NUM_NODES, names.size());
  info.add(PMIX_NODE_MAP, OwnedText(nodes).get(), PMIX_REGEX);
  info.add(PMIX_PROC_MAP, OwnedText(processes).get(), PMIX_REGEX);
}

void add_programs(InfoList& info, const World& world) {
  std::vector<int> sizes;
  std::vector<int> first_ranks;
  int first_rank = 0;
  for (const Program& program : world.programs) {
    InfoList app;
    app.add_u32(PMIX_APPNUM, sizes.size());
    app.add_u32(PMIX_APP_SIZE, program.count);
    app.add_rank(PMIX_APPLDR, first_rank);
    app.add_text(PMIX_APP_ARGV, join(program.argv, " "));
    if (!program.directory.empty()) app.add_text(PMIX_WDIR, program.directory);
    info.add_list(PMIX_APP_INFO_ARRAY, app);
    sizes.push_back(program.count);
    first_ranks.push_back(first_rank);
    first_rank += program.count;
  }
  info.add_u32(PMIX_JOB_NUM_APPS, sizes.size());
  info.add_text("OMPI_APP_SIZES", join(sizes, " "));
  info.add_text("OMPI_FIRST_RANKS", join(first_ranks, " "));
}

// Only this node's ranks: entries for all would cost a large job gigabytes on every node. libpmix
// derives no more than a host's name for a rank once any rank has an entry, so each is complete.
void add_local_ranks(InfoList& info, const ServerSettings& settings, const LocalWorld& local) {
  const std::vector<Program>& programs = local.world.programs;
  const std::vector<int> counts = local.world.layout.counts();
  const auto node_id = std::count_if(counts.begin(), counts.begin() + local.node,
                                     [](int count) { return count > 0; });
  info.add_u32(PMIX_LOCAL_SIZE, local.ranks.size());
  info.add_text(PMIX_LOCAL_PEERS, join(local.ranks, ","));
  info.add_rank(PMIX_LOCALLDR, local.ranks.front());

  auto bound = local.localities.begin();
  std::size_t appnum = 0;
  int first_of_app = 0;
  for (int local_rank = 0; local_rank < std::ssize(local.ranks); ++local_rank) {
    const int rank = local.ranks[local_rank];
    while (rank >= first_of_app + programs[appnum].count) first_of_app += programs[appnum++].count;
    InfoList process;
    process.add_rank(PMIX_RANK, rank);
    process.add_rank(PMIX_GLOBAL_RANK, rank);
    process.add_rank(PMIX_APP_RANK, rank - first_of_app);
    process.add_u32(PMIX_APPNUM, appnum);
    process.add_u16(PMIX_LOCAL_RANK, local_rank);
    process.add_u16(PMIX_NODE_RANK, local.first_node_rank + local_rank);
    process.add_u32(PMIX_NODEID, node_id);
    process.add_text(PMIX_HOSTNAME, settings.node_names[local.node]);
    if (bound != local.localities.end() && bound->rank == rank) {
      process.add_text(PMIX_CPUSET, bound->cpus);
      process.add_text(PMIX_LOCALITY_STRING, bound->parts);
      process.add_u16(PMIX_PACKAGE_RANK, bound++->package_rank);
    }
    info.add_list(PMIX_PROC_DATA, process);
  }
}

}  // namespace

std::string session_directory(const ServerSettings& settings) {
  return settings.directory + "/session";
}

std::string job_directory(const ServerSettings& settings, int world) {
  return fmt::format("{}/{}", session_directory(settings), world);
}

void describe_job(InfoList& info, const ServerSettings& settings, const LocalWorld& local) {
  const World& world = local.world;
  const int size = world.layout.size();
  info.add_text(PMIX_JOBID, process_of(settings.launch_name, {world.index}).nspace);
  if (settings.universe_size > 0) info.add_u32(PMIX_UNIV_SIZE, settings.universe_size);
  info.add_u32(PMIX_MAX_PROCS, settings.universe_size > 0 ? settings.universe_size : size);
  info.add_u32(PMIX_JOB_SIZE, size);
  add_maps(info, settings, world.layout);
  info.add_text(PMIX_TMPDIR, session_directory(settings));
  info.add_text(PMIX_NSDIR, job_directory(settings, world.index));
  info.add_flag(PMIX_TDIR_RMCLEAN);
  if (world.parent) {
    const pmix_proc_t parent = process_of(settings.launch_name, *world.parent);
    info.add_flag(PMIX_SPAWNED);
    info.add(PMIX_PARENT_ID, &parent, PMIX_PROC);
  }
  // Open MPI 5 looks only at whether this is there.
  if (world.oversubscribed) info.add_flag(PMIX_NODE_OVERSUBSCRIBED);
  add_programs(info, world);
  if (!local.ranks.empty()) add_local_ranks(info, settings, local);
}

}  // namespace instep::pmix
