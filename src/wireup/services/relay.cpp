// Stands between one rank and Slurm's pmi2 plugin, and passes their messages through a PmiTap.
#include "wireup/services/message_socket.h"
#include "wireup/services/wireups.h"

namespace instep::wireup {
namespace {

class PmiRelay final : public Wireup {
 public:
  PmiRelay(os::EventLoop& loop, WireupHost& host, os::Descriptor server, pmi::PmiTap tap)
      : tap_(std::move(tap)) {
    const auto from_rank = [this](std::string_view message) {
      const pmi::PmiTap::Passage passage = tap_.from_rank(message);
      server_->send_bytes(passage.to_server);
      rank_->send_bytes(passage.to_rank);
    };
    rank_.emplace(loop, std::move(pair_.ours),
                  MessageSocket::Handlers{
                      from_rank, [this, &host](const Error& error) { host.misbehaved(id_, error); },
                      [this](int /*code*/) { server_->close(); }});
    server_.emplace(
        loop, std::move(server),
        MessageSocket::Handlers{
            [this](std::string_view message) { rank_->send_bytes(tap_.from_server(message)); },
            [this, &host](const Error&) {
              host.misbehaved(
                  id_, Error("got a malformed reply from its PMI server", "use --route=native"));
            },
            [this](int /*code*/) { rank_->drain(); }});
  }

  Attachment attach(RankId rank) override {
    id_ = rank;
    return {{}, pair_.theirs.release()};
  }

  // A child that the rank left behind may hold the socket.
  void detach(RankId /*rank*/) override {
    rank_->drain();
    server_->close();
  }

 private:
  pmi::PmiTap tap_;
  RankId id_;
  os::Link pair_ = os::socket_to_child();
  std::optional<MessageSocket> rank_;
  std::optional<MessageSocket> server_;
};

}  // namespace

std::unique_ptr<Wireup> relay_pmi(os::EventLoop& loop, WireupHost& host, os::Descriptor server,
                                  pmi::PmiTap tap) {
  os::set_nonblocking(server.get());
  return std::make_unique<PmiRelay>(loop, host, std::move(server), std::move(tap));
}

}  // namespace instep::wireup
