// Stands between one rank and a server that is not ours, and passes their messages through a tap.
#include <list>

#include "model/text.h"
#include "os/network.h"
#include "pmi/wireup/message_socket.h"
#include "pmi/wireup/wireups.h"
#include "quirks/quirks.h"

namespace instep::wireup {
namespace {

constexpr std::string_view loopback_scheme = "tcp4://127.0.0.1:";

class TappedLink {
 public:
  TappedLink(os::EventLoop& loop, os::Descriptor rank, os::Descriptor server,
             std::unique_ptr<pmi::Tap> tap, const std::function<void(const Error&)>& fault)
      : tap_(std::move(tap)) {
    rank_ = MessageSocket::open(
        loop, std::move(rank),
        {[this](std::string_view stream) { return tap_->length(stream, false); },
         [this](std::string_view message) { from_rank(message); }, fault, [this] { finish(); }});
    server_ =
        MessageSocket::open(loop, std::move(server),
                            {[this](std::string_view stream) { return tap_->length(stream, true); },
                             [this](std::string_view message) { from_server(message); },
                             [fault](const Error&) {
                               fault(Error("got a malformed reply from its PMI server",
                                           "choose another route with --route"));
                             },
                             [this] { rank_->finish(); }});
  }

  bool is_open() const { return rank_->is_open() || server_->is_open(); }

  // The rank has gone, though a child that it left may hold the socket.
  void finish() {
    rank_->finish();
    server_->send(tap_->farewell());
    if (!tap_->awaits_farewell()) server_->close();
  }

 private:
  void from_rank(std::string_view message) {
    const pmi::Tap::Passage passage = tap_->from_rank(message);
    server_->send(passage.to_server);
    rank_->send(passage.to_rank);
  }

  void from_server(std::string_view message) {
    rank_->send(tap_->from_server(message));
    if (!rank_->is_open() && !tap_->awaits_farewell()) server_->close();
  }

  std::unique_ptr<pmi::Tap> tap_;
  std::shared_ptr<MessageSocket> rank_;
  std::shared_ptr<MessageSocket> server_;
};

class PmiRelay final : public Wireup {
 public:
  PmiRelay(os::EventLoop& loop, WireupHost& host, os::Descriptor server,
           std::unique_ptr<pmi::Tap> tap)
      : link_(loop, std::move(pair_.ours), std::move(server), std::move(tap),
              [this, &host](const Error& error) { host.misbehaved(id_, error); }) {}

  Attachment attach(RankId rank) override {
    id_ = rank;
    return {{}, pair_.theirs.release()};
  }
  void detach(RankId /*rank*/) override { link_.finish(); }
  bool is_settled() const override { return !link_.is_open(); }

 private:
  RankId id_;
  os::Link pair_ = os::socket_to_child();
  TappedLink link_;
};

// A script may run several MPI programs in turn, and each makes a connection of its own.
class PmixRelay final : public Wireup {
 public:
  PmixRelay(os::EventLoop& loop, WireupHost& host, Environment addresses, int server_port,
            pmi::PmixAdditions additions)
      : loop_(loop),
        host_(host),
        addresses_(std::move(addresses)),
        server_port_(server_port),
        additions_(std::move(additions)) {}
  ~PmixRelay() override { stop_listening(); }

  Attachment attach(RankId rank) override {
    loop_.on_readable(listener_.socket.get(), [this, rank] { accept(rank); });
    for (auto& address : addresses_) address.second += std::to_string(listener_.port);
    if (!additions_.empty()) addresses_["PMIX_GDS_MODULE"] = "hash";
    return {addresses_};
  }

  void detach(RankId /*rank*/) override {
    stop_listening();
    for (TappedLink& link : links_) link.finish();
  }

  bool is_settled() const override { return std::ranges::none_of(links_, &TappedLink::is_open); }

 private:
  void accept(RankId rank) {
    constexpr std::size_t most_links = 64;
    links_.remove_if([](const TappedLink& link) { return !link.is_open(); });
    os::Descriptor client = os::accept_connection(listener_);
    if (!client || links_.size() >= most_links) return;
    std::string failure;
    if (os::Descriptor server = os::connect_to_host("127.0.0.1", server_port_, {}, failure)) {
      // The caller may be anyone on the node, so its faults are not the rank's.
      links_.emplace_back(loop_, std::move(client), std::move(server),
                          std::make_unique<pmi::PmixTap>(host_, rank, additions_),
                          [](const Error&) {});
    }
  }

  void stop_listening() {
    if (listener_.socket) loop_.forget(listener_.socket.get());
    listener_.socket.close();
  }

  os::EventLoop& loop_;
  WireupHost& host_;
  Environment addresses_;  // the variables that name the server, without the port
  int server_port_;
  pmi::PmixAdditions additions_;
  os::Listener listener_ = os::listen_on_loopback();
  std::list<TappedLink> links_;
};

}  // namespace

std::unique_ptr<Wireup> relay_pmi(os::EventLoop& loop, WireupHost& host, os::Descriptor server,
                                  std::unique_ptr<pmi::Tap> tap) {
  os::set_nonblocking(server.get());
  return std::make_unique<PmiRelay>(loop, host, std::move(server), std::move(tap));
}

std::unique_ptr<Wireup> relay_pmix(os::EventLoop& loop, WireupHost& host,
                                   const Environment& environment, pmi::PmixAdditions additions) {
  Environment addresses;
  std::optional<long long> port;
  for (const auto& [name, value] : environment) {
    const auto scheme =
        name.starts_with("PMIX_SERVER_URI") ? value.find(loopback_scheme) : std::string::npos;
    if (scheme == std::string::npos) continue;
    addresses[name] = value.substr(0, scheme + loopback_scheme.size());
    port = to_integer(value.substr(scheme + loopback_scheme.size()));
  }
  const auto version = quirks::version_of(lookup(environment, "PMIX_VERSION").value_or(""));
  // A server that was built for debugging packs a type with every item.
  const bool is_plain =
      !lookup(environment, "PMIX_BFROP_BUFFER_TYPE").value_or("").ends_with("FULLY_DESC");
  if (!port || !is_plain || !quirks::covers(Quirk::pmix_relay, version)) return nullptr;
  if (!quirks::covers(Quirk::pmix_universe, version)) additions.universe_size = 0;
  if (!quirks::covers(Quirk::pmix_locality, version)) additions.localities.clear();
  return std::make_unique<PmixRelay>(loop, host, std::move(addresses), static_cast<int>(*port),
                                     std::move(additions));
}

}  // namespace instep::wireup
