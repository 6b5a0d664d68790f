#include "channel/connect/listener.h"

#include <sys/random.h>

#include <boost/algorithm/hex.hpp>
#include <cerrno>

#include "channel/connect/tls.h"
#include "os/local_socket.h"

namespace instep::channel {
namespace {

// A node is among these for one round trip, and calls again if a flood pushes it out.
constexpr std::size_t most_strangers = 512;

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  if (getentropy(bytes.data(), count) != 0) throw os::system_error("make a secret");
  return bytes;
}

}  // namespace

Listener::Listener(os::EventLoop& loop, ContactInfo contact, Handlers handlers)
    : loop_(loop), contact_(std::move(contact)), handlers_(std::move(handlers)) {
  contact_.launch = boost::algorithm::hex(random_bytes(8));
  contact_.key = random_bytes(32);
  contact_.salt = random_bytes(16);
  local_ = os::listen_locally(contact_.launcher_socket());
  if (!local_) throw os::system_error("listen on a local socket");
  loop_.on_readable(local_.get(), [this] {
    if (os::Descriptor socket = os::accept_locally(local_.get())) take_call(std::move(socket), {});
  });
}

Listener::~Listener() {
  close_port();
  loop_.forget(local_.get());
}

void Listener::open_port(int first, int last) {
  if (port_.socket) return;
  port_ = os::listen_on_network(first, last);
  contact_.port = port_.port;
  loop_.on_readable(port_.socket.get(), [this] { accept_from_network(); });
  // This loads the library while srun starts.
  loop_.after({}, [this] { accept_from_network(); });
}

void Listener::close_port() {
  loop_.forget(port_.socket.get());
  port_.socket.close();
  for (const auto& caller : latest_) {
    if (!caller->handlers) caller->connection->close();
  }
}

// One in a turn, so that the handshakes that have begun are finished first.
void Listener::accept_from_network() {
  try {
    std::unique_ptr<Cipher> cipher = make_cipher(contact_.key, true);
    os::Descriptor socket = os::accept_connection(port_);
    if (!socket && errno == EMFILE) throw os::system_error("take the connection of a node");
    if (socket) take_call(std::move(socket), std::move(cipher));
  } catch (const Error& error) {
    close_port();
    handlers_.failed(error);
  }
}

void Listener::take_call(os::Descriptor socket, std::unique_ptr<Cipher> cipher) {
  Caller& caller = callers_.emplace_back();
  caller.connection.emplace(
      loop_, std::move(socket), longest_report,
      Connection::Handlers{[this, &caller](std::string_view bytes) { hear(caller, bytes); },
                           [&caller](int code) {
                             if (caller.handlers) caller.handlers->ended(code);
                           }});
  if (!cipher) return;
  caller.connection->secure(std::move(cipher));
  latest_.push_back(std::prev(callers_.end()));
  if (latest_.size() <= most_strangers) return;
  if (!latest_.front()->handlers) callers_.erase(latest_.front());
  latest_.pop_front();
}

void Listener::hear(Caller& caller, std::string_view bytes) const {
  if (caller.handlers) return caller.handlers->message(bytes);
  handlers_.greeted(caller, decode<Hello>(bytes));
  if (caller.handlers) return;
  caller.connection->send(Welcome{false});
  caller.connection->close();
}

void Listener::admit(Caller& caller, Connection::Handlers handlers) const {
  caller.handlers = std::move(handlers);
  caller.connection->send(Welcome{true});
}

}  // namespace instep::channel
