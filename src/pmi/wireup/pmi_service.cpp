#include "pmi/wireup/pmi_service.h"

#include <map>

#include "pmi/protocol/server.h"
#include "pmi/wireup/pmi_channel.h"

namespace instep::wireup {
namespace {

class PmiService final : public Wireup {
 public:
  PmiService(os::EventLoop& loop, WireupHost& host, const std::string& name)
      : loop_(loop),
        host_(host),
        server_(host, name, [this](RankId rank, const pmi::Message& reply) { send(rank, reply); }) {
  }

  void add_world(const World& world, const std::vector<CpuSet>&) override {
    server_.add_world(world);
  }

  Attachment attach(RankId rank) override {
    os::Link link = os::socket_to_child();
    channels_[rank] = PmiChannel::open(
        loop_, std::move(link.ours),
        {[this, rank](std::string_view bytes) { server_.handle(rank, pmi::decode(bytes)); },
         [this, rank](const Error& error) {
           host_.misbehaved(rank, error.what(), error.advice());
         }});
    return {server_.variables(rank), link.theirs.release()};
  }

  void detach(RankId rank) override {
    const auto entry = channels_.extract(rank);
    if (!entry) return;
    entry.mapped()->finish();
    server_.leave(rank);
  }

 private:
  void send(RankId rank, const pmi::Message& reply) {
    const auto found = channels_.find(rank);
    if (found != channels_.end()) found->second->send(pmi::encode(reply));
  }

  os::EventLoop& loop_;
  WireupHost& host_;
  pmi::Server server_;
  std::map<RankId, std::shared_ptr<PmiChannel>> channels_;
};

}  // namespace

std::unique_ptr<Wireup> serve_pmi(os::EventLoop& loop, WireupHost& host, const std::string& name) {
  return std::make_unique<PmiService>(loop, host, name);
}

}  // namespace instep::wireup
