// The native route: starts this node's ranks of each world, and serves them PMI and PMIx.
#pragma once

#include "agent/exec_builder.h"
#include "agent/ranks.h"
#include "agent/wireup_client.h"
#include "hardware/topology.h"
#include "wireup/services/wireups.h"

namespace instep::agent {

class WorldStarter {
 public:
  WorldStarter(NodeContext& context, WireupClient& client, ExecBuilder& builder, Ranks& ranks)
      : context_(context), client_(client), builder_(builder), ranks_(ranks) {}

  // Finds the world's programs and tells the services of it, but starts no rank. Throws Error.
  void prepare(const World& world) {
    if (services_.empty()) start_services();
    LocalWorld local{world, context_.node.index, world.layout.ranks_on(context_.node.index),
                     node_ranks_};
    std::vector<Ranks::Start>& starts = prepared_[world.index];
    std::vector<CpuSet> cpus;
    for (int local_rank = 0; local_rank < std::ssize(local.ranks); ++local_rank) {
      const int rank = local.ranks[local_rank];
      starts.push_back({{world.index, rank},
                        world.index == 0
                            ? builder_.for_launched(rank, context_.assignment.environment)
                            : builder_.for_spawned(local, local_rank)});
      Ranks::Start& start = starts.back();
      add_wire_up(start.exec.environment);
      for (const auto& service : services_) start.wireups.push_back(service.get());
      cpus.push_back(start.exec.cpus);
    }
    local.localities =
        world.index == 0 ? builder_.localities() : builder_.binder().locate(local.ranks, cpus);
    node_ranks_ += static_cast<int>(local.ranks.size());
    for (const auto& service : services_) service->add_world(local);
    context_.leftovers.note_store(name_of_stores_ + "_" + std::to_string(world.index));
  }

  // Throws Error.
  void start(int world) {
    for (Ranks::Start& start : std::exchange(prepared_[world], {})) ranks_.start(std::move(start));
  }

  void drop(int world) {
    for (const Ranks::Start& start : std::exchange(prepared_[world], {}))
      builder_.binder().vacate(start.exec.cpus);
  }

  void serve(RankId rank, const OnReply& reply) {
    services_.empty() ? reply({.ok = false}) : services_.back()->serve(rank, reply);
  }

 private:
  void start_services() {
    const LaunchSpec& spec = context_.spec;
    const bool shares_topology = spec.layout.ranks_on(context_.node.index).size() > 1;
    if (offers(spec.protocol, Protocol::pmi)) {
      const bool may_need_whole_map =
          traits_of(spec.family).needs_whole_map || spec.protocol == Protocol::both;
      pmi::ServerSettings settings{name_of_stores_, spec.universe_size, may_need_whole_map,
                                   spec.survives_failures};
      if (shares_topology) settings.topology_file = [this] { return topology_file(); };
      services_.push_back(wireup::serve_pmi(context_.loop, client_, std::move(settings)));
    }
    if (offers(spec.protocol, Protocol::pmix)) {
      services_.push_back(wireup::serve_pmix(
          context_.loop, client_, spec,
          {context_.assignment.contact.pmix_name(), context_.leftovers.directory(), spec.node_names,
           context_.node.index, spec.universe_size,
           shares_topology && is_open_mpi(spec.family) && spec.library_version >= 5,
           is_on(spec, Workaround::pmix3_packing), spec.keeps_pmix_security}));
    }
  }

  std::optional<std::string> topology_file() {
    const std::string path = context_.leftovers.directory() + "/topology.xml";
    if (!has_topology_file_) has_topology_file_ = hardware::write_topology_file(path);
    return *has_topology_file_ ? std::optional(path) : std::nullopt;
  }

  void add_wire_up(Environment& environment) {
    const LaunchSpec& spec = context_.spec;
    client_.name_launcher(environment, true);
    // Or MPICH 5 would abort at the sight of both.
    if (spec.protocol == Protocol::both) environment["MPIR_CVAR_PMI_VERSION"] = "1";
    if (!is_open_mpi(spec.family) || !offers(spec.protocol, Protocol::pmix)) return;
    // Shared memory goes where it is removed with the launch, however that ends.
    for (const std::string part :
         {"osc_sm", "osc_rdma", spec.library_version >= 5 ? "btl_sm" : "btl_vader"}) {
      std::string& place = environment["OMPI_MCA_" + part + "_backing_directory"];
      // A spawned rank has its parent's, which may be on another node.
      if (place.empty() || contains(place, context_.assignment.contact.directory_prefix()))
        place = context_.leftovers.directory();
    }
  }

  NodeContext& context_;
  WireupClient& client_;
  ExecBuilder& builder_;
  Ranks& ranks_;
  std::string name_of_stores_ = "instep_" + context_.assignment.contact.launch;  // for PMI
  std::vector<std::unique_ptr<Wireup>> services_;                                // PMIx's last
  std::map<int, std::vector<Ranks::Start>> prepared_;
  std::optional<bool> has_topology_file_;
  int node_ranks_ = 0;
};

}  // namespace instep::agent
