#include "os/loopback.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstdint>

namespace instep::os {
namespace {

sockaddr_in loopback_address(int port) {
  return {AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
}

Descriptor made_prompt(Descriptor socket) {
  const int on = 1;
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  set_nonblocking(socket.get());
  return socket;
}

}  // namespace

Listener listen_on_loopback() {
  Descriptor listening(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_in address = loopback_address(0);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listening.get(), generic, size) != 0 || listen(listening.get(), SOMAXCONN) != 0 ||
      getsockname(listening.get(), generic, &size) != 0) {
    throw system_error("listen on the loopback interface");
  }
  return {std::move(listening), ntohs(address.sin_port)};
}

Descriptor accept_connection(const Listener& listener) {
  return made_prompt(Descriptor(accept4(listener.socket.get(), nullptr, nullptr, SOCK_CLOEXEC)));
}

Descriptor connect_to_loopback(int port) {
  Descriptor connection(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address = loopback_address(port);
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return {};
  return made_prompt(std::move(connection));
}

}  // namespace instep::os
