#include "agent/exec_builder.h"

#include <sys/resource.h>
#include <unistd.h>

#include "os/own_process.h"
#include "os/program_search.h"
#include "slurm/allocation.h"

namespace instep::agent {
namespace {

using channel::report::Warning;

// The caller's, but with all the locked memory that the node allows, which MPI needs.
CallerState state_for_ranks(CallerState caller) {
  auto& limits = caller.limits;
  std::erase_if(limits, [](const auto& limit) { return limit.resource == RLIMIT_MEMLOCK; });
  limits.push_back({RLIMIT_MEMLOCK, RLIM_INFINITY});
  // Ours is raised, so it is put back even if the caller's is unknown.
  limits.insert(limits.begin(), {RLIMIT_NOFILE, os::raise_open_file_limit()});
  return caller;
}

std::optional<Warning> check_threads(const channel::ExecSpec& exec, const NodeSpec& node, int ranks,
                                     const std::string& variable) {
  const std::string_view levels = lookup(exec.environment, variable).value_or("");
  const long long threads = to_integer(levels.substr(0, levels.find(','))).value_or(0);
  const long long all = node.job.count > 0 ? node.job.count : std::ssize(os::allowed_cpus());
  const long long own = exec.cpus.empty() ? all : std::ssize(exec.cpus);
  if (threads <= 1 || (threads <= own && threads * ranks <= all)) return std::nullopt;
  const std::string room = threads > own ? "a rank on " + node.name + " has " + counted(own, "CPU")
                                         : "the " + counted(ranks, "rank") + " on " + node.name +
                                               " share " + counted(all, "CPU") + " among " +
                                               counted(threads * ranks, "thread");
  return Warning{"threads", variable + " is " + std::to_string(threads) + ", but " + room +
                                "; the threads will slow each other down"};
}

std::optional<Warning> check_locked_memory(const std::string& node) {
  const auto locked = os::raise_locked_memory_limit();
  if (!locked || *locked >= enough_locked_bytes || active_port(hardware::fabric_ports()) == nullptr)
    return std::nullopt;
  return Warning{"locked memory",
                 node + " has an RDMA device, but a hard limit on locked memory of only " +
                     std::to_string(*locked / 1024) +
                     " KiB; its administrator should set LimitMEMLOCK=infinity for slurmd"};
}

}  // namespace

ExecBuilder::ExecBuilder(NodeContext& context)
    : context_(context),
      binder_(context.assignment, os::allowed_cpus()),
      state_(state_for_ranks(context.spec.caller)),
      library_settings_(context) {
  if (const auto warning = check_locked_memory(context.node.name)) context.send(*warning);
}

Environment ExecBuilder::environment_of(const Program& program, Environment given) const {
  const LaunchSpec& spec = context_.spec;
  for (const Variable& variable : spec.restored) assign(given, variable.name, variable.value);
  for (const Variable& own : context_.node.restored) given[own.name] = own.value.value_or("");
  if (spec.in_job) slurm::describe_own_component(context_.node.name, given);
  return env::program_environment(given, program);
}

channel::ExecSpec ExecBuilder::compose(const std::vector<Program>& world,
                                       const env::RankPosition& position, Environment given,
                                       const RankPlacement& placement) {
  const LaunchSpec& spec = context_.spec;
  const std::string& node = context_.node.name;
  const Program& program = world[program_of(world, position.rank)];
  Environment environment = environment_of(program, std::move(given));
  environment.erase(channel_variable);
  environment[launch_id_variable] = context_.assignment.contact.launch;
  env::add_rank_variables(spec, world, position, environment);
  if (spec.gpus_in_order) env::split_gpus(*spec.gpus_in_order, position, environment);
  binder_.show_gpus(placement, environment);
  library_settings_.add_to(environment, program.directory);

  Program here{1, {program.argv.front()}, program.directory, program.search_path};
  if (program.may_lack_directory && access((here.directory + "/.").c_str(), X_OK) != 0) {
    const std::string home(lookup(environment, "HOME").value_or("/"));
    here.directory = access(home.c_str(), X_OK) == 0 ? home : "/";
    context_.send(Warning{"directory", node + " lacks the directory " + quote(program.directory) +
                                           ", so the ranks there start in " +
                                           quote(here.directory)});
  }
  if (environment.contains("PWD")) environment["PWD"] = here.directory;

  // A search for each rank would load a shared file system for nothing.
  std::vector<std::string> search = here.search_path;
  search.insert(search.end(), {here.argv.front(), here.directory, value_of(environment, "PATH")});
  std::string& path = paths_[search];
  if (path.empty()) path = os::find_program(here, environment, node);
  channel::ExecSpec exec{path, program.argv};
  exec.environment = std::move(environment);
  exec.directory = std::move(here.directory);
  exec.state = state_;
  if (program.umask >= 0) exec.state.umask = program.umask;
  exec.cpus = placement.cpus;
  exec.memory = placement.memory;
  // In a job the ranks stay in the step's group, which is all that proctrack/pgid suspends.
  exec.own_group = !spec.in_job;
  for (const char* variable : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}) {
    const auto warning = check_threads(exec, context_.node, position.local_size, variable);
    if (warning && !std::exchange(has_warned_of_threads_, true)) context_.send(*warning);
  }
  exec.agent = getpid();
  exec.node = node;
  if (!placement.report.empty()) context_.send(channel::report::Text{placement.report});
  return exec;
}

channel::ExecSpec ExecBuilder::for_launched(int rank, Environment given) {
  const LaunchSpec& spec = context_.spec;
  if (placed_.ranks.empty()) {
    placed_ = binder_.place(spec.layout.ranks_on(context_.node.index),
                            [&](const Program& program) { return environment_of(program, given); });
    if (!placed_.warning.empty()) context_.send(Warning{"binding", placed_.warning});
    if (!placed_.picture.empty()) context_.send(channel::report::Text{placed_.picture});
  }
  const int local_rank =
      static_cast<int>(std::ranges::lower_bound(placed_.ranks, rank) - placed_.ranks.begin());
  const env::RankPosition position{rank,
                                   spec.layout.size(),
                                   local_rank,
                                   static_cast<int>(placed_.ranks.size()),
                                   local_rank,
                                   context_.node.position,
                                   context_.node.nodes};
  channel::ExecSpec exec =
      compose(spec.programs, position, std::move(given), placed_.placements[local_rank]);
  if (spec.in_job && !ranks_are_tasks(spec.agent_start))
    env::describe_as_task(position, placed_.ranks, exec.environment);
  if (spec.sets_torch_variables)
    env::describe_to_torch(position, spec.first_host, master_port_, exec.environment);
  return exec;
}

channel::ExecSpec ExecBuilder::for_spawned(const LocalWorld& local, int local_rank) {
  const std::vector<int> counts = local.world.layout.counts();
  const auto nodes_before = [&](long end) {
    return static_cast<int>(
        std::count_if(counts.begin(), counts.begin() + end, [](int ranks) { return ranks > 0; }));
  };
  const env::RankPosition position{local.ranks[local_rank],
                                   local.world.layout.size(),
                                   local_rank,
                                   static_cast<int>(local.ranks.size()),
                                   local.first_node_rank + local_rank,
                                   nodes_before(local.node),
                                   nodes_before(std::ssize(counts))};
  channel::ExecSpec exec = compose(local.world.programs, position, context_.assignment.environment,
                                   binder_.place_spawned());
  env::describe_as_no_task(exec.environment);
  return exec;
}

}  // namespace instep::agent
