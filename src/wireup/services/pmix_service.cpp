// Serves PMIx to a node's ranks, through the module that holds libpmix.
#include <dlfcn.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "model/family_traits.h"
#include "os/installation.h"
#include "os/own_process.h"
#include "os/signals.h"
#include "wireup/services/wireups.h"

namespace instep::wireup {
namespace {

void acknowledge_at_once(const os::Signal& arrival) {
  os::set_option(arrival.descriptor, IPPROTO_TCP, TCP_QUICKACK, 1);
}

// Has libpmix's connections to the ranks raise a signal whenever data arrives.
void watch_new_sockets() {
  for (const int descriptor : os::own_descriptors()) {
    sockaddr_in peer{};
    socklen_t length = sizeof peer;
    const int flags = fcntl(descriptor, F_GETFL);
    if ((flags & O_ASYNC) != 0 ||
        getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &length) != 0 ||
        peer.sin_family != AF_INET || peer.sin_addr.s_addr != htonl(INADDR_LOOPBACK))
      continue;
    fcntl(descriptor, F_SETOWN, getpid());
    fcntl(descriptor, F_SETSIG, os::signal_for_input());
    fcntl(descriptor, F_SETFL, flags | O_ASYNC);
  }
}

void check_pmix(const std::string& failure) {
  if (failure.empty()) return;
  throw Error("cannot serve PMIx to the ranks: " + failure,
              "check the PMIX_MCA_* variables and the loopback interface, or use --route=vendor");
}

class PmixService final : public Wireup {
 public:
  PmixService(os::EventLoop& loop, WireupHost& host, const LaunchSpec& spec,
              pmix::ServerSettings settings)
      : loop_(loop),
        server_(reinterpret_cast<pmix::MakeServer*>(
            os::load_from_module("pmix.so", pmix::make_server_symbol))(host)) {
    const auto after = [this](int seconds, std::function<void()> work) {
      loop_.after(std::chrono::seconds(seconds),
                  [alive = std::weak_ptr(server_), work = std::move(work)] {
                    if (!alive.expired()) work();
                  });
    };
    check_pmix(server_->start(std::move(settings), after));
    loop_.on_readable(server_->descriptor(), [this] {
      server_->answer_calls();
      if (server_->has_new_clients()) watch_new_sockets();
    });
    // Without both, each rank takes itself for a world of one.
    if (traits_of(spec.family).loads_pmi_library && spec.protocol == Protocol::pmix)
      variables_ = {{"I_MPI_PMI", "pmix"}, {"I_MPI_PMI_LIBRARY", server_->library_path()}};
  }

  ~PmixService() override { loop_.forget(server_->descriptor()); }

  void add_world(const LocalWorld& local) override { check_pmix(server_->add_world(local)); }

  Attachment attach(RankId rank) override {
    Attachment attachment{variables_};
    check_pmix(server_->add_variables(rank, attachment.variables));
    return attachment;
  }

  void detach(RankId /*rank*/) override { server_->answer_calls(); }
  void serve(RankId rank, const OnReply& reply) override { server_->serve(rank, reply); }

 private:
  os::EventLoop& loop_;
  os::SignalWatch arrivals_{loop_, {os::signal_for_input()}, acknowledge_at_once};
  std::shared_ptr<pmix::Server> server_;
  Environment variables_;
};

}  // namespace

// The module then takes it for the one that it needs, by its soname. If it fails, ours serves.
void load_pmix_of_library(const LaunchSpec& spec) {
  if (!spec.pmix_library.empty()) dlopen(spec.pmix_library.c_str(), RTLD_LAZY | RTLD_GLOBAL);
}

std::unique_ptr<Wireup> serve_pmix(os::EventLoop& loop, WireupHost& host, const LaunchSpec& spec,
                                   pmix::ServerSettings settings) {
  return std::make_unique<PmixService>(loop, host, spec, std::move(settings));
}

}  // namespace instep::wireup
