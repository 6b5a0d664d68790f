// Serves PMI-1 and PMI-2 to each of a node's ranks, over a socket of its own.

#include "wireup/services/message_socket.h"
#include "wireup/services/wireups.h"

namespace instep::wireup {
namespace {

class PmiService final : public Wireup {
 public:
  PmiService(os::EventLoop& loop, WireupHost& host, pmi::ServerSettings settings)
      : loop_(loop),
        host_(host),
        server_(host, std::move(settings), [this](RankId rank, const pmi::Message& reply) {
          const auto found = sockets_.find(rank);
          if (found != sockets_.end()) found->second.send_bytes(pmi::encode(reply));
        }) {}

  void add_world(const LocalWorld& local) override { server_.add_world(local); }

  Attachment attach(RankId rank) override {
    os::Link link = os::socket_to_child();
    sockets_.try_emplace(
        rank, loop_, std::move(link.ours),
        MessageSocket::Handlers{
            [this, rank](std::string_view bytes) { server_.handle(rank, pmi::decode(bytes)); },
            [this, rank](const Error& error) { host_.misbehaved(rank, error); }});
    return {server_.variables(rank), link.theirs.release()};
  }

  void detach(RankId rank) override {
    const auto entry = sockets_.extract(rank);
    if (!entry) return;
    entry.mapped().drain();
    server_.leave(rank);
  }

 private:
  os::EventLoop& loop_;
  WireupHost& host_;
  pmi::Server server_;
  std::map<RankId, MessageSocket> sockets_;
};

}  // namespace

std::unique_ptr<Wireup> serve_pmi(os::EventLoop& loop, WireupHost& host,
                                  pmi::ServerSettings settings) {
  return std::make_unique<PmiService>(loop, host, std::move(settings));
}

}  // namespace instep::wireup
