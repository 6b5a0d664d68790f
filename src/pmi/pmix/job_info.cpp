// The keys of the job, of each program and of each rank.
#include "pmi/pmix/job_info.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

namespace instep::pmix {
namespace {

// Long maps are compressed and hold NULs, so they are not text.
void add_maps(InfoList& info, const std::string& host_name, const std::string& ranks) {
  char* nodes = nullptr;
  char* processes = nullptr;
  PMIx_generate_regex(host_name.c_str(), &nodes);
  PMIx_generate_ppn(ranks.c_str(), &processes);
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
    app.add_text(PMIX_APP_ARGV, fmt::format("{}", fmt::join(program.argv, " ")));
    if (!program.directory.empty()) app.add_text(PMIX_WDIR, program.directory);
    info.add_list(PMIX_APP_INFO_ARRAY, app);
    sizes.push_back(program.count);
    first_ranks.push_back(first_rank);
    first_rank += program.count;
  }
  info.add_u32(PMIX_JOB_NUM_APPS, sizes.size());
  info.add_text("OMPI_APP_SIZES", fmt::format("{}", fmt::join(sizes, " ")));
  info.add_text("OMPI_FIRST_RANKS", fmt::format("{}", fmt::join(first_ranks, " ")));
}

// libpmix derives nothing for a rank once any rank has an entry, so each must be complete.
void add_ranks(InfoList& info, const JobPlace& place, const World& world,
               const std::vector<Locality>& localities) {
  auto bound = localities.begin();
  int rank = 0;
  for (std::size_t appnum = 0; appnum < world.programs.size(); ++appnum) {
    for (int app_rank = 0; app_rank < world.programs[appnum].count; ++app_rank, ++rank) {
      InfoList process;
      process.add_rank(PMIX_RANK, rank);
      process.add_rank(PMIX_GLOBAL_RANK, world.first_node_rank + rank);
      process.add_rank(PMIX_APP_RANK, app_rank);
      process.add_u32(PMIX_APPNUM, appnum);
      process.add_u16(PMIX_LOCAL_RANK, rank);
      process.add_u16(PMIX_NODE_RANK, world.first_node_rank + rank);
      process.add_u32(PMIX_NODEID, 0);
      process.add_text(PMIX_HOSTNAME, place.host_name);
      if (bound != localities.end() && bound->rank == rank) {
        process.add_text(PMIX_CPUSET, bound->cpus);
        process.add_text(PMIX_LOCALITY_STRING, bound->parts);
        process.add_u16(PMIX_PACKAGE_RANK, bound++->package_rank);
      }
      info.add_list(PMIX_PROC_DATA, process);
    }
  }
}

}  // namespace

void describe_job(InfoList& info, const JobPlace& place, const World& world,
                  const std::vector<Locality>& localities) {
  std::vector<int> ranks(world.size);
  std::iota(ranks.begin(), ranks.end(), 0);
  const std::string peers = fmt::format("{}", fmt::join(ranks, ","));

  info.add_text(PMIX_JOBID, place.name_space);
  if (world.universe_size > 0) info.add_u32(PMIX_UNIV_SIZE, world.universe_size);
  info.add_u32(PMIX_MAX_PROCS, world.universe_size > 0 ? world.universe_size : world.size);
  info.add_u32(PMIX_JOB_SIZE, world.size);
  info.add_u32(PMIX_NUM_NODES, 1);
  add_maps(info, place.host_name, peers);
  info.add_u32(PMIX_LOCAL_SIZE, world.size);
  info.add_text(PMIX_LOCAL_PEERS, peers);
  info.add_rank(PMIX_LOCALLDR, 0);
  info.add_text(PMIX_TMPDIR, place.session_directory);
  info.add_text(PMIX_NSDIR, place.job_directory);
  info.add_flag(PMIX_TDIR_RMCLEAN);
  if (world.index > 0) info.add_flag(PMIX_SPAWNED);
  // Open MPI 5 looks only at whether this is there.
  if (world.oversubscribed) info.add_flag(PMIX_NODE_OVERSUBSCRIBED);
  add_programs(info, world);
  add_ranks(info, place, world, localities);
}

}  // namespace instep::pmix
