#include "mpirun/doctor/doctor_reach.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <memory>

namespace instep::doctor {
namespace {

constexpr int ring_seconds = 5;

}  // namespace

Doorbell open_doorbell() {
  Doorbell bell{os::Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0))};
  const int descriptor = bell.socket.get();
  // A caller that sends nothing and resets never enters the queue, so no number of nodes fills it.
  setsockopt(descriptor, IPPROTO_TCP, TCP_DEFER_ACCEPT, &ring_seconds, sizeof ring_seconds);
  sockaddr_in address{};
  socklen_t size = sizeof address;
  if (listen(descriptor, SOMAXCONN) != 0 ||
      getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    throw os::system_error("open a port for the nodes to call");
  }
  bell.port = ntohs(address.sin_port);
  return bell;
}

std::string ring_doorbell(const std::string& host, const std::string& port) {
  addrinfo wanted{};
  wanted.ai_family = AF_INET;
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.c_str(), port.c_str(), &wanted, &found); code != 0) {
    return "cannot resolve " + host + ": " + gai_strerror(code);
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  int failure = 0;
  for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
    const os::Descriptor caller(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const timeval patience{ring_seconds, 0};
    const linger reset{1, 0};
    setsockopt(caller.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(caller.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    if (connect(caller.get(), address->ai_addr, address->ai_addrlen) == 0) return {};
    failure = errno == EINPROGRESS ? ETIMEDOUT : errno;
  }
  return "cannot connect to " + host + ": " + std::strerror(failure);
}

}  // namespace instep::doctor
