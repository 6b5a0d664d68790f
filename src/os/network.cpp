#include "os/network.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <memory>

#include "model/lists.h"
#include "os/files.h"
#include "os/local_socket.h"

namespace instep::os {
namespace {

Descriptor without_delay(Descriptor socket) {
  set_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  set_nonblocking(socket.get());
  return socket;
}

// Both families' addresses begin with the family and the port.
Listener listen_at(int family, int port) {
  Descriptor listening(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  set_option(listening.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  set_option(listening.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(listening.get(), IPPROTO_TCP, TCP_DEFER_ACCEPT, 10);
  sockaddr_in6 address{static_cast<sa_family_t>(family), htons(static_cast<std::uint16_t>(port))};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  constexpr int longest_queue = 65535;
  if (!listening || bind(listening.get(), generic, size) != 0 ||
      listen(listening.get(), longest_queue) != 0 ||
      getsockname(listening.get(), generic, &size) != 0) {
    return {};
  }
  return {std::move(listening), ntohs(address.sin6_port)};
}

}  // namespace

std::vector<NetworkInterface> network_interfaces(bool with_local) {
  std::vector<NetworkInterface> all;
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return all;
  for (const ifaddrs* each = list; each != nullptr; each = each->ifa_next) {
    char address[NI_MAXHOST];
    const bool is_outward = (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
    if (each->ifa_addr == nullptr ||
        getnameinfo(each->ifa_addr, sizeof(sockaddr_in6), address, sizeof address, nullptr, 0,
                    NI_NUMERICHOST) != 0 ||
        !(with_local || (is_outward && !std::string_view(address).starts_with("fe80:"))))
      continue;
    // Without an alias's label.
    const std::string name(each->ifa_name, std::strcspn(each->ifa_name, ":"));
    auto entry = std::ranges::find(all, name, &NetworkInterface::name);
    if (entry == all.end()) entry = all.insert(entry, {name});
    entry->addresses.emplace_back(address);
  }
  freeifaddrs(list);
  return all;
}

int megabits_of(const std::string& interface) {
  const std::string speed = text_of_file("/sys/class/net/" + interface + "/speed");
  return static_cast<int>(std::max(std::strtol(speed.c_str(), nullptr, 10), 0L));
}

std::vector<std::string> host_addresses(bool with_local) {
  std::vector<std::string> addresses;
  for (const NetworkInterface& each : network_interfaces(with_local))
    append(addresses, each.addresses);
  return addresses;
}

Listener listen_on_network(int first_port, int last_port) {
  const int family = Descriptor(socket(AF_INET6, SOCK_STREAM, 0)) ? AF_INET6 : AF_INET;
  const int ports = first_port == 0 ? 1 : last_port - first_port + 1;
  for (int tried = 0; tried < ports; ++tried) {
    Listener listener = listen_at(family, first_port + (getpid() + tried) % ports);
    if (listener.socket) return listener;
  }
  if (first_port == 0) throw system_error("listen for the nodes' agents");
  throw Error("no port is free in SrunPortRange, " + std::to_string(first_port) + "-" +
                  std::to_string(last_port),
              "a launch needs one more than srun does; run fewer at once, or widen the range");
}

int reserve_port(Descriptor& reservation) {
  // These lie below the ports that the kernel hands out, and below PyTorch's default of 29500.
  constexpr int first = 20'000, count = 9'000;
  for (int tried = 0; tried < count; ++tried) {
    const int port = first + (getpid() + tried) % count;
    reservation = listen_locally("instep/port/" + std::to_string(port));
    if (reservation && listen_at(AF_INET, port).socket) return port;
  }
  throw Error("no port from 20000 to 28999 is free for --torch-env");
}

Descriptor accept_connection(const Listener& listener) {
  Descriptor accepted(accept4(listener.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
  return accepted ? without_delay(std::move(accepted)) : Descriptor();
}

Descriptor connect_to_host(const std::string& host, int port, std::chrono::seconds patience,
                           std::string& failure) {
  const addrinfo hints{AI_NUMERICSERV, AF_UNSPEC, SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    failure = gai_strerror(code);
    errno = code == EAI_AGAIN ? ETIMEDOUT : ENOENT;
    return {};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  for (const addrinfo* address = found; address != nullptr;) {
    Descriptor connection(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const timeval limit{patience.count(), 0};
    setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    if (connect(connection.get(), address->ai_addr, address->ai_addrlen) == 0) {
      return without_delay(std::move(connection));
    }
    if (errno == EINTR) continue;  // by a suspension
    if (errno == EINPROGRESS) errno = ETIMEDOUT;
    failure = std::strerror(errno);
    address = address->ai_next;
  }
  return {};
}

}  // namespace instep::os
