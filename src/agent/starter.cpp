// Starts whole worlds where the agent serves the ranks, and otherwise one rank for each helper.
#include "agent/starter.h"

#include <climits>

#include "agent/identity.h"
#include "env/open_mpi_variables.h"
#include "model/family_traits.h"
#include "model/text.h"
#include "os/installation.h"
#include "os/own_process.h"
#include "pmi/protocol/mapping.h"
#include "pmi/protocol/pmi_tap.h"
#include "pmi/protocol/spawn.h"
#include "pmi/wireup/wireups.h"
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

// `takes_help`: we will see what the rank sends to its PMIx server.
void Starter::name_launcher(Environment& environment, bool takes_help) {
  const LaunchSpec& spec = assignment_.spec;
  const auto choice = lookup(environment, "OMPI_MCA_orte_base_help_aggregate");
  gathers_help_ &= choice != "0" && choice != "false";
  if (!gathers_help_) environment.emplace("OMPI_MCA_opal_base_help_aggregate", "0");
  if (spec.shape.has_vendor() || !is_open_mpi(env::family_of_variables(spec))) return;
  const std::string& launch = assignment_.contact.launch;
  if (spec.protocol == Protocol::pmix) environment.merge(env::open_mpi_wire_up(spec, launch));
  // A rank that believes in a daemon also waits for it to end a debugger's hold.
  takes_help &= spec.protocol == Protocol::pmix && !spec.ranks_start_stopped;
  environment.merge(env::open_mpi_contacts(spec, launch, takes_help));
}

void Starter::start_world() {
  const LaunchSpec& spec = assignment_.spec;
  // Every program is found before any is started.
  std::vector<channel::ExecSpec> execs;
  for (int rank = 0; rank < spec.layout.size(); ++rank) {
    execs.push_back(builder_.for_launched(rank, assignment_.environment));
  }
  service_ = spec.protocol == Protocol::pmix
                 ? wireup::serve_pmix(loop_, *this, spec, leftovers_.directory())
                 : wireup::serve_pmi(loop_, *this, "instep_" + assignment_.contact.launch);
  worlds_.push_back(
      {0, spec.programs, spec.layout.size(), spec.universe_size, 0, spec.oversubscribed});
  start_ranks(worlds_.back(), std::move(execs));
}

void Starter::start_ranks(const World& world, std::vector<channel::ExecSpec> execs) {
  std::vector<CpuSet> cpus;
  for (channel::ExecSpec& exec : execs) {
    cpus.push_back(exec.cpus);
    name_launcher(exec.environment, true);
    if (!is_open_mpi(assignment_.spec.family)) continue;
    // Shared memory goes where it is removed with the launch, however that ends.
    for (const std::string part :
         {"osc_sm", "osc_rdma", assignment_.spec.library_version >= 5 ? "btl_sm" : "btl_vader"})
      exec.environment.emplace("OMPI_MCA_" + part + "_backing_directory", leftovers_.directory());
  }
  service_->add_world(world,
                      world.index == 0 ? builder_.localities(0) : builder_.binder().locate(cpus));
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
    execs.push_back(builder_.for_spawned(programs,
                                         env::RankPosition{rank, size, rank, size, started_ + rank},
                                         assignment_.environment));
  }
  worlds_.push_back({static_cast<int>(worlds_.size()), std::move(programs), size,
                     spec.universe_size, started_, size + agent_.running() > spec.slots});
  start_ranks(worlds_.back(), std::move(execs));
  return worlds_.back().index;
}

int Starter::spawn(RankId parent, std::vector<Program> programs) {
  if (agent_.is_ending()) return -1;
  const std::vector<Program>& parents = worlds_.at(parent.world).programs;
  for (Program& program : programs) {
    program = pmi::inherit_from(parents[program_of(parents, parent.rank)], std::move(program));
  }
  try {
    return start_spawned(std::move(programs));
  } catch (const Error& error) {
    send_(channel::report::Warning{"", std::string("MPI_Comm_spawn failed: ") + error.what()});
    return -1;
  }
}

std::unique_ptr<Wireup> Starter::relay(RankId id, const Environment& given,
                                       std::vector<os::Descriptor> pmi) {
  const LaunchSpec& spec = assignment_.spec;
  WireupHost& host = *this;
  const int appnum = static_cast<int>(program_of(spec.programs, id.rank));
  if (pmi.empty()) {
    if (!is_on(spec, Quirk::pmix_relay)) return nullptr;
    pmi::PmixAdditions additions;
    if (is_on(spec, Quirk::pmix_universe))
      additions = {spec.universe_size, appnum, spec.oversubscribed};
    if (is_on(spec, Quirk::pmix_locality) && id.world == 0) {
      additions.localities = builder_.localities(id.rank);
      additions.neighbours = spec.layout.ranks_on(spec.layout.node_of(id.rank));
      if (spec.programs.size() == 1) additions.program = spec.programs.front();
    }
    return wireup::relay_pmix(loop_, host, given, std::move(additions));
  }
  const auto through = [&](auto server) {
    return wireup::relay_pmi(loop_, host, std::move(pmi.front()),
                             std::make_unique<pmi::PmiTap>(host, id, std::move(server)));
  };
  if (spec.shape.ranks_are_tasks()) {
    return through(pmi::SlurmPlugin{appnum, spec.universe_size, mapping_,
                                    is_on(spec, Quirk::pmi2_answers),
                                    is_on(spec, Quirk::pmi2_line_length)});
  }
  // Each node numbers the worlds that its ranks spawn, apart from every other node.
  const auto next_world = [this] {
    return static_cast<int>(((spawns_++ << 16U) + assignment_.node.index) % INT_MAX) + 1;
  };
  return through(pmi::HydraProxy{os::private_file("instep-rank"), next_world});
}

void Starter::admit(HelperLink& helper, channel::from_helper::Arrival arrival) {
  const LaunchSpec& spec = assignment_.spec;
  const Identity identity = spec.shape.ranks_are_tasks()
                                ? Identity{identify_task(assignment_, arrival.environment)}
                                : identify_stand_in(spec, arrival);
  Ranks::Start start{identity.id};
  start.helper = &helper;
  if (const auto store = lookup(arrival.environment, "PMI_JOBID")) stores_.emplace(*store);
  start.exec = identity.spawned
                   ? builder_.for_spawned({*identity.spawned}, {}, std::move(arrival.environment))
                   : builder_.for_launched(identity.id.rank, std::move(arrival.environment));
  start.relay = relay(identity.id, start.exec.environment, helper.connection->take_descriptors());
  start.wireup = start.relay.get();
  name_launcher(start.exec.environment, start.relay != nullptr);
  if (spec.shape.has_vendor()) {
    if (CpuSet cpus = builder_.binder().adopt(arrival.cpus); !cpus.empty())
      start.exec.cpus = std::move(cpus);
  }
  ranks_.start(std::move(start));
}

void Starter::misbehaved(RankId rank, const Error& error) {
  agent_.failed(Error(
      "rank " + std::to_string(rank.rank) + " on " + assignment_.node.name + " " + error.what(),
      error.advice()));
}

void Starter::show_help(const HelpMessage& help) {
  send_(HelpMessage{gathers_help_ ? help.topic : "", help.text});
}

}  // namespace instep::agent
