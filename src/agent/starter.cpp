#include "agent/starter.h"

#include <climits>

#include "agent/identity.h"
#include "model/family_traits.h"
#include "model/text.h"
#include "os/installation.h"
#include "os/own_process.h"
#include "pmi/protocol/mapping.h"
#include "pmi/protocol/spawn.h"
#include "pmi/wireup/pmi_relay.h"
#include "pmi/wireup/pmi_service.h"
#include "pmi/wireup/pmix_relay.h"
#include "pmi/wireup/pmix_service.h"
#include "quirks/quirks.h"

namespace instep::agent {
namespace {

bool is_this_host(std::string_view name, const std::string& node) {
  const auto short_form = [](std::string_view host) { return host.substr(0, host.find('.')); };
  return name == "localhost" || name.starts_with("127.") || name == node ||
         short_form(name) == short_form(os::host_name());
}

void check_hosts(const Program& program, const std::string& node) {
  for (const std::string_view entry : split(program.host, ",")) {
    if (is_this_host(entry.substr(0, entry.find(':')), node)) continue;
    throw Error("it asks for the host " + quote(entry) + ", and the launch has only " + node);
  }
}

}  // namespace

Starter::Starter(os::EventLoop& loop, const Assignment& assignment, Agent& agent,
                 ExecBuilder& builder, Ranks& ranks, Leftovers& leftovers, Send send)
    : loop_(loop),
      assignment_(assignment),
      agent_(agent),
      builder_(builder),
      ranks_(ranks),
      leftovers_(leftovers),
      send_(std::move(send)) {
  const LaunchSpec& spec = assignment.spec;
  if (spec.shape.ranks_are_tasks() && spec.protocol == Protocol::pmi) {
    mapping_ = traits_of(spec.family).needs_whole_map
                   ? pmi::process_mapping(spec.layout, pmi::Rounds::all)
                   : pmi::process_mapping(spec.layout);
  }
}

std::unique_ptr<Wireup> Starter::serve() {
  const LaunchSpec& spec = assignment_.spec;
  if (spec.protocol != Protocol::pmix) {
    return wireup::serve_pmi(loop_, *this, "instep_" + assignment_.contact.launch);
  }
  const int openmpi_major = is_open_mpi(spec.family) ? spec.library_version : 0;
  return wireup::serve_pmix(loop_, *this,
                            {leftovers_.directory(), os::host_name(), openmpi_major, spec.family});
}

void Starter::start_world() {
  const LaunchSpec& spec = assignment_.spec;
  // Every program is found before any is started.
  std::vector<channel::ExecSpec> execs;
  for (int rank = 0; rank < spec.layout.size(); ++rank) {
    execs.push_back(builder_.for_launched(rank, assignment_.environment));
  }
  service_ = serve();
  worlds_.push_back(
      {0, spec.programs, spec.layout.size(), spec.universe_size, 0, spec.oversubscribed});
  start_ranks(worlds_.back(), std::move(execs));
}

void Starter::start_ranks(const World& world, std::vector<channel::ExecSpec> execs) {
  std::vector<CpuSet> cpus;
  for (const channel::ExecSpec& exec : execs) cpus.push_back(exec.cpus);
  service_->add_world(world, cpus);
  stores_.insert("instep_" + assignment_.contact.launch + "_" + std::to_string(world.index));
  started_ += world.size;
  for (int rank = 0; rank < world.size; ++rank) {
    ranks_.start({{world.index, rank}, std::move(execs[rank]), service_.get()});
  }
}

int Starter::start_spawned(std::vector<Program> programs) {
  const LaunchSpec& spec = assignment_.spec;
  long long total = 0;
  for (const Program& program : programs) {
    check_hosts(program, assignment_.node.name);
    total += program.count;
  }
  if (total < 1 || total + agent_.running() > limits::ranks_per_node) {
    throw Error("cannot spawn " + counted(total, "rank") + " on one node");
  }
  const int size = static_cast<int>(total);
  std::vector<channel::ExecSpec> execs;
  for (int rank = 0; rank < size; ++rank) {
    execs.push_back(builder_.for_spawned(programs[program_of(programs, rank)],
                                         env::RankPosition{rank, size, rank, size, started_ + rank},
                                         assignment_.environment));
  }
  worlds_.push_back({static_cast<int>(worlds_.size()), std::move(programs), size,
                     spec.universe_size, started_, size + agent_.running() > spec.slots});
  start_ranks(worlds_.back(), std::move(execs));
  return worlds_.back().index;
}

int Starter::spawn(RankId parent, std::vector<Program> programs) {
  if (agent_.is_ending()) throw Error("the launch is ending");
  const std::vector<Program>& parents = worlds_.at(parent.world).programs;
  for (Program& program : programs) {
    program = pmi::inherit_from(parents[program_of(parents, parent.rank)], std::move(program));
  }
  try {
    return start_spawned(std::move(programs));
  } catch (const Error& error) {
    send_(channel::report::Warning{"", std::string("MPI_Comm_spawn failed: ") + error.what()});
    throw;
  }
}

std::unique_ptr<Wireup> Starter::relay(RankId id, const Environment& given,
                                       std::vector<os::Descriptor> pmi) {
  const LaunchSpec& spec = assignment_.spec;
  WireupHost& host = *this;
  if (pmi.empty()) {
    std::optional<pmi::UniverseMending> mending;
    if (is_on(spec, Quirk::pmix_universe)) mending = {spec.layout.size(), spec.universe_size};
    return !is_on(spec, Quirk::pmix_relay) ? nullptr
                                           : wireup::relay_pmix(loop_, host, given, mending);
  }
  if (spec.shape.ranks_are_tasks()) {
    const int appnum = static_cast<int>(program_of(spec.programs, id.rank));
    return wireup::relay_pmi(loop_, host, std::move(pmi.front()),
                             {host, id, pmi::SlurmPlugin{appnum, spec.universe_size, mapping_}});
  }
  // Each node numbers the worlds that its ranks spawn, apart from every other node.
  const auto next_world = [this] {
    return static_cast<int>(((spawns_++ << 16U) + assignment_.node.index) % INT_MAX) + 1;
  };
  return wireup::relay_pmi(
      loop_, host, std::move(pmi.front()),
      {host, id, pmi::HydraProxy{os::private_file("instep-rank"), next_world}});
}

void Starter::admit(HelperLink& helper, channel::from_helper::Arrival arrival) {
  const LaunchSpec& spec = assignment_.spec;
  const Identity identity = spec.shape.ranks_are_tasks()
                                ? Identity{identify_task(assignment_, arrival.environment)}
                                : identify_stand_in(spec, arrival);
  Ranks::Start start{identity.id};
  start.relay = relay(identity.id, arrival.environment, helper.connection->take_descriptors());
  start.wireup = start.relay.get();
  start.helper = &helper;
  if (const auto store = lookup(arrival.environment, "PMI_JOBID")) stores_.emplace(*store);
  start.exec = identity.spawned
                   ? builder_.for_spawned(*identity.spawned, {}, std::move(arrival.environment))
                   : builder_.for_launched(identity.id.rank, std::move(arrival.environment));
  if (spec.shape.has_vendor()) {
    if (CpuSet cpus = builder_.binder().adopt(arrival.cpus); !cpus.empty())
      start.exec.cpus = std::move(cpus);
  }
  ranks_.start(std::move(start));
}

void Starter::misbehaved(RankId rank, const std::string& what, const std::string& advice) {
  agent_.failed(Error(
      "rank " + std::to_string(rank.rank) + " on " + assignment_.node.name + " " + what, advice));
}

}  // namespace instep::agent
