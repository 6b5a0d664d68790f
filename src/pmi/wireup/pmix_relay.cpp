#include "pmi/wireup/pmix_relay.h"

#include <algorithm>
#include <list>

#include "model/text.h"
#include "os/loopback.h"
#include "os/pipe_writer.h"
#include "pmi/protocol/pmix_tap.h"

namespace instep::wireup {
namespace {

constexpr std::string_view loopback_scheme = "tcp4://127.0.0.1:";

// One connection of the rank's. A script may run several MPI programs in turn.
class PmixConnection {
 public:
  PmixConnection(os::EventLoop& loop, WireupHost& host, RankId rank, os::Descriptor client,
                 os::Descriptor server, std::optional<pmi::UniverseMending> mending)
      : loop_(loop),
        mending_(mending),
        host_(host),
        rank_(rank),
        to_client_(loop, std::move(client), [this](long long /*bytes*/) { watch(); }),
        to_server_(loop, std::move(server), [this](long long /*bytes*/) { watch(); }) {
    watch();
  }
  PmixConnection(const PmixConnection&) = delete;
  PmixConnection& operator=(const PmixConnection&) = delete;

  bool is_open() const { return to_client_.is_open() || to_server_.is_open(); }

  // The rank's process has ended, though a child that it left may hold the connection.
  void finish() {
    while (to_client_.is_open() && read_client()) continue;
    leave_server();
    // Closing before the server has answered could look to it like a lost client after all.
    if (!finalizing_) to_server_.close();
  }

 private:
  // Neither side is read while the other has this much to take.
  static constexpr std::size_t most_backlog = 1 << 18;

  void watch() {
    const auto watch_unless_full = [this](os::PipeWriter& from, os::PipeWriter& to,
                                          os::EventLoop::Callback read) {
      if (from.is_open())
        loop_.on_readable(from.descriptor(),
                          to.backlog().size() < most_backlog ? std::move(read) : nullptr);
    };
    watch_unless_full(to_client_, to_server_, [this] { read_client(); });
    watch_unless_full(to_server_, to_client_, [this] { read_server(); });
  }

  bool read_client() {
    char buffer[16384];
    const auto count = os::read_some(to_client_.descriptor(), buffer);
    if (count == 0U) leave_server();
    if (count.value_or(0) == 0) return false;
    const pmi::PmixTap::State before = tap_.state();
    const std::optional<int> aborted = tap_.feed({buffer, *count}, to_server_.backlog());
    to_server_.flush();
    watch();
    // Anyone on the node can connect, so only a client that the server has accepted is believed.
    if (accepted_ != true) return true;
    if (tap_.state() != before && before == pmi::PmixTap::State::unknown) host_.initialized(rank_);
    if (tap_.state() != before && tap_.state() == pmi::PmixTap::State::finalized)
      host_.finalized(rank_);
    if (aborted) host_.aborted(rank_, *aborted);
    return true;
  }

  void read_server() {
    char buffer[16384];
    const auto count = os::read_some(to_server_.descriptor(), buffer);
    if (!count) return;
    if (*count == 0 || !to_client_.is_open()) {
      to_server_.close();
      return to_client_.close_when_flushed();
    }
    // The server's first word is the status of the greeting.
    const std::string_view bytes(buffer, *count);
    if (!accepted_)
      accepted_ = bytes.substr(0, 4).find_first_not_of('\0') == std::string_view::npos;
    std::string mended(bytes);
    if (mending_) pmi::mend_universe_size(mended, *mending_);
    to_client_.backlog().append(mended);
    to_client_.flush();
    watch();
  }

  // Finalizes in the name of a client that did not, so that instep decides what follows.
  void leave_server() {
    to_client_.close();
    if (finalizing_) return;
    const std::string message = tap_.finalize_message();
    finalizing_ = !message.empty();
    to_server_.backlog().append(message);
    finalizing_ ? to_server_.flush() : to_server_.close_when_flushed();
  }

  os::EventLoop& loop_;
  std::optional<pmi::UniverseMending> mending_;
  WireupHost& host_;
  RankId rank_;
  os::PipeWriter to_client_;
  os::PipeWriter to_server_;
  pmi::PmixTap tap_;
  std::optional<bool> accepted_;
  bool finalizing_ = false;
};

class PmixRelay final : public Wireup {
 public:
  PmixRelay(os::EventLoop& loop, WireupHost& host, Environment addresses, int server_port,
            std::optional<pmi::UniverseMending> mending)
      : loop_(loop),
        host_(host),
        addresses_(std::move(addresses)),
        server_port_(server_port),
        mending_(mending) {}
  ~PmixRelay() override { stop_listening(); }

  void add_world(const World& /*world*/, const std::vector<CpuSet>& /*cpus*/) override {}

  Attachment attach(RankId rank) override {
    listener_ = os::listen_on_loopback();
    loop_.on_readable(listener_.socket.get(), [this, rank] { accept(rank); });
    for (auto& address : addresses_) address.second += std::to_string(listener_.port);
    // The other stores would carry the universe's size past us, in shared memory.
    if (mending_) addresses_["PMIX_GDS_MODULE"] = "hash";
    return {addresses_};
  }

  void detach(RankId /*rank*/) override {
    stop_listening();
    for (PmixConnection& connection : connections_) connection.finish();
  }

  bool is_settled() const override {
    return std::none_of(connections_.begin(), connections_.end(),
                        [](const PmixConnection& connection) { return connection.is_open(); });
  }

 private:
  void accept(RankId rank) {
    constexpr std::size_t most_connections = 64;
    connections_.remove_if([](const PmixConnection& connection) { return !connection.is_open(); });
    os::Descriptor client = os::accept_connection(listener_);
    if (!client || connections_.size() >= most_connections) return;
    if (os::Descriptor server = os::connect_to_loopback(server_port_)) {
      connections_.emplace_back(loop_, host_, rank, std::move(client), std::move(server), mending_);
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
  std::optional<pmi::UniverseMending> mending_;
  os::Listener listener_;
  std::list<PmixConnection> connections_;
};

}  // namespace

std::unique_ptr<Wireup> relay_pmix(os::EventLoop& loop, WireupHost& host,
                                   const Environment& environment,
                                   std::optional<pmi::UniverseMending> mending) {
  Environment addresses;
  std::optional<long long> port;
  for (const auto& [name, value] : environment) {
    const auto scheme =
        name.starts_with("PMIX_SERVER_URI") ? value.find(loopback_scheme) : std::string::npos;
    if (scheme == std::string::npos) continue;
    addresses[name] = value.substr(0, scheme + loopback_scheme.size());
    port = to_integer(value.substr(scheme + loopback_scheme.size()));
  }
  if (!port) return nullptr;
  return std::make_unique<PmixRelay>(loop, host, std::move(addresses), static_cast<int>(*port),
                                     mending);
}

}  // namespace instep::wireup
