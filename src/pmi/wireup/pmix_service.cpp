// Serves PMIx to a node's ranks, through the module that holds libpmix.
#include "model/family_traits.h"
#include "os/host.h"
#include "os/installation.h"
#include "pmi/pmix/server.h"
#include "pmi/wireup/wireups.h"

namespace instep::wireup {
namespace {

void check_pmix(const std::string& failure) {
  if (failure.empty()) return;
  throw Error("cannot serve PMIx to the ranks: " + failure,
              "check the PMIX_MCA_* variables and the loopback interface, or use --route=vendor");
}

class PmixService final : public Wireup {
 public:
  PmixService(os::EventLoop& loop, WireupHost& host, const LaunchSpec& spec,
              const std::string& directory)
      : loop_(loop),
        server_(reinterpret_cast<pmix::MakeServer*>(
            os::load_from_module("pmix.so", pmix::make_server_symbol))(host)) {
    const auto after = [this](int seconds, std::function<void()> work) {
      loop_.after(std::chrono::seconds(seconds),
                  [alive = std::weak_ptr(server_), work = std::move(work)] {
                    if (!alive.expired()) work();
                  });
    };
    check_pmix(server_->start(directory, os::host_name(), after));
    loop_.on_readable(server_->descriptor(), [this] { server_->answer_calls(); });
    // Without both, each rank takes itself for a world of one.
    if (traits_of(spec.family).loads_pmi_library)
      variables_ = {{"I_MPI_PMI", "pmix"}, {"I_MPI_PMI_LIBRARY", server_->library_path()}};
  }

  ~PmixService() override { loop_.forget(server_->descriptor()); }

  void add_world(const World& world, const std::vector<Locality>& localities) override {
    check_pmix(server_->add_world(world, localities));
  }

  Attachment attach(RankId rank) override {
    Attachment attachment{variables_};
    check_pmix(server_->add_variables(rank, attachment.variables));
    return attachment;
  }

  void detach(RankId /*rank*/) override { server_->answer_calls(); }

 private:
  os::EventLoop& loop_;
  std::shared_ptr<pmix::Server> server_;
  Environment variables_;
};

}  // namespace

std::unique_ptr<Wireup> serve_pmix(os::EventLoop& loop, WireupHost& host, const LaunchSpec& spec,
                                   const std::string& directory) {
  return std::make_unique<PmixService>(loop, host, spec, directory);
}

}  // namespace instep::wireup
