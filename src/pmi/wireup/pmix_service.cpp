#include "pmi/wireup/pmix_service.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <deque>
#include <random>
#include <set>

#include "model/error.h"
#include "model/family_traits.h"
#include "os/installation.h"
#include "pmi/pmix/server.h"

namespace instep::wireup {
namespace {

void check_pmix(const std::string& failure) {
  if (failure.empty()) return;
  throw Error("cannot serve PMIx to the ranks: " + failure,
              "check the PMIX_MCA_* variables and the loopback interface, or use --route=vendor");
}

// Omni-Path tells jobs apart by this.
std::string transport_key() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}-{:08x}{:08x}", random(), random(), random(), random());
}

bool user_sets(const World& world, const std::string& name) {
  for (const Program& program : world.programs) {
    for (const Variable& variable : program.variables) {
      if (variable.name == name) return true;
    }
  }
  return std::getenv(name.c_str()) != nullptr;
}

class PmixService final : public Wireup {
 public:
  PmixService(os::EventLoop& loop, WireupHost& host, const PmixSetup& setup)
      : loop_(loop),
        host_(host),
        setup_(setup),
        server_(reinterpret_cast<pmix::MakeServer*>(
            os::load_from_module("pmix.so", pmix::make_server_symbol))()) {
    check_pmix(server_->start(setup.directory, setup.host_name));
    loop_.on_readable(server_->descriptor(), [this] { dispatch(); });
  }

  ~PmixService() override { loop_.forget(server_->descriptor()); }

  void add_world(const World& world, const std::vector<CpuSet>& cpus) override {
    check_pmix(server_->add_world(world, cpus));
    Environment& variables = world_variables_[world.index];
    if (traits_of(setup_.family).kin != Kin::hydra) {
      variables = openmpi_variables(world);
    } else if (traits_of(setup_.family).loads_pmi_library) {
      // Without both, each rank takes itself for a world of one.
      variables = {{"I_MPI_PMI", "pmix"}, {"I_MPI_PMI_LIBRARY", server_->library_path()}};
    }
  }

  Attachment attach(RankId rank) override {
    Attachment attachment{world_variables_.at(rank.world)};
    check_pmix(server_->add_variables(rank, attachment.variables));
    return attachment;
  }

  void detach(RankId) override { dispatch(); }

 private:
  Environment openmpi_variables(const World& world) const {
    Environment variables{{"OMPI_MCA_orte_precondition_transports", transport_key_}};
    const auto suggest = [&](const std::string& name, const std::string& value) {
      if (!user_sets(world, name)) variables.emplace(name, value);
    };
    // Shared memory goes where it is removed with the launch, however that ends.
    suggest("OMPI_MCA_osc_sm_backing_directory", setup_.directory);
    suggest("OMPI_MCA_osc_rdma_backing_directory", setup_.directory);
    suggest(setup_.openmpi_major >= 5 ? "OMPI_MCA_btl_sm_backing_directory"
                                      : "OMPI_MCA_btl_vader_backing_directory",
            setup_.directory);
    if (world.oversubscribed) suggest("OMPI_MCA_mpi_oversubscribe", "1");
    if (setup_.openmpi_major >= 5) return variables;
    // Without this each rank of Open MPI 4 takes itself for a world of one. Version 5 ignores it.
    variables.emplace("OMPI_MCA_schizo", "ompi");
    variables.emplace("OMPI_MCA_orte_bound_at_launch", "1");
    return variables;
  }

  // The host may come back into detach, and the order of events must hold through that.
  void dispatch() {
    for (pmix::Event& event : server_->take_events()) events_.push_back(std::move(event));
    while (!events_.empty()) {
      pmix::Event event = std::move(events_.front());
      events_.pop_front();
      handle(std::move(event));
    }
  }

  void handle(pmix::Event event) {
    switch (event.kind) {
      case pmix::Event::Kind::initialized:
        return host_.initialized(event.rank);
      case pmix::Event::Kind::finalized:
        return host_.finalized(event.rank);
      case pmix::Event::Kind::aborted:
        return host_.aborted(event.rank, event.number);
      case pmix::Event::Kind::spawn:
        return server_->answer_spawn(event.ticket, spawn(event.rank, std::move(event.programs)));
      case pmix::Event::Kind::timer:
        return loop_.after(std::chrono::seconds(event.number),
                           [weak = std::weak_ptr(server_), ticket = event.ticket] {
                             if (const auto server = weak.lock()) server->expire(ticket);
                           });
      case pmix::Event::Kind::message:
        return show(event.text);
    }
  }

  int spawn(RankId parent, std::vector<Program> programs) {
    try {
      return host_.spawn(parent, std::move(programs));
    } catch (const Error&) {
      return -1;  // the program may have asked MPI to return errors, and go on
    }
  }

  // Every rank tends to have the same complaint.
  void show(const std::string& text) {
    if (shown_.insert(std::hash<std::string>()(text)).second) os::write_all(STDERR_FILENO, text);
  }

  os::EventLoop& loop_;
  WireupHost& host_;
  PmixSetup setup_;
  std::shared_ptr<pmix::Server> server_;
  std::string transport_key_ = transport_key();
  std::map<int, Environment> world_variables_;
  std::deque<pmix::Event> events_;
  std::set<std::size_t> shown_;
};

}  // namespace

std::unique_ptr<Wireup> serve_pmix(os::EventLoop& loop, WireupHost& host, const PmixSetup& setup) {
  return std::make_unique<PmixService>(loop, host, setup);
}

}  // namespace instep::wireup
