#include "os/local_socket.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "model/text.h"
#include "os/files.h"

namespace instep::os {
namespace {

constexpr std::size_t most_enclosed = 8;

struct Enclosure {
  alignas(cmsghdr) char bytes[CMSG_SPACE(most_enclosed * sizeof(int))];
};

Descriptor open_named(const std::string& name, int (*attach)(int, const sockaddr*, socklen_t),
                      int flags = 0) {
  Descriptor local(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!local) throw system_error("make a socket");
  sockaddr_un address{AF_UNIX, {}};
  const std::size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  if (attach(local.get(), reinterpret_cast<const sockaddr*>(&address),
             static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length)) != 0) {
    return {};
  }
  set_nonblocking(local.get());
  return local;
}

ucred peer_of(int socket) {
  ucred peer{0, static_cast<uid_t>(-1), 0};
  socklen_t size = sizeof peer;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

Descriptor if_own_users(Descriptor socket) {
  return socket && peer_of(socket.get()).uid == geteuid() ? std::move(socket) : Descriptor();
}

}  // namespace

Descriptor listen_locally(const std::string& name) {
  Descriptor listener = open_named(name, bind);
  if (listener && listen(listener.get(), SOMAXCONN) != 0) throw system_error("listen on a socket");
  return listener;
}

Descriptor connect_locally(const std::string& name, IfBusy if_busy) {
  return if_own_users(open_named(name, connect, if_busy == IfBusy::fail ? SOCK_NONBLOCK : 0));
}

Descriptor accept_locally(int listener) {
  Descriptor accepted(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!accepted && errno == EMFILE) throw system_error("accept a connection");
  return if_own_users(std::move(accepted));
}

std::set<std::string> local_sockets(const std::string& prefix) {
  const std::string table = read_file("/proc/net/unix").value_or("");
  std::set<std::string> names;
  for (const std::string_view line : split(table, "\n")) {
    if (const auto at = line.find(" @" + prefix); at != std::string_view::npos)
      names.emplace(line.substr(at + 2));
  }
  return names;
}

int peer_process(int socket) { return peer_of(socket).pid; }

std::optional<std::size_t> send_some(int socket, std::string_view bytes,
                                     std::vector<Descriptor>& enclosed) {
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{nullptr, 0, &data, 1};
  Enclosure enclosure{};
  if (!enclosed.empty()) {
    message.msg_control = enclosure.bytes;
    message.msg_controllen = CMSG_SPACE(enclosed.size() * sizeof(int));
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(enclosed.size() * sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    for (std::size_t i = 0; i < enclosed.size(); ++i) {
      const int number = enclosed[i].get();
      std::memcpy(CMSG_DATA(header) + i * sizeof number, &number, sizeof number);
    }
  }
  const ssize_t count = sendmsg(socket, &message, MSG_NOSIGNAL);
  if (count > 0) enclosed.clear();
  if (count >= 0) return count;
  if (errno == EAGAIN || errno == EINTR) return 0;
  return std::nullopt;
}

std::optional<std::size_t> receive_some(int socket, std::span<char> buffer,
                                        std::vector<Descriptor>& received) {
  iovec data{buffer.data(), buffer.size()};
  Enclosure enclosure{};
  msghdr message{nullptr, 0, &data, 1, enclosure.bytes, sizeof enclosure.bytes};
  errno = 0;
  const ssize_t count = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
  if (count < 0) return errno == EAGAIN || errno == EINTR ? std::nullopt : std::optional(0UL);
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  for (std::size_t at = 0; header != nullptr && CMSG_LEN(at) < header->cmsg_len;
       at += sizeof(int)) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(header) + at, sizeof number);
    received.emplace_back(number);
  }
  return count;
}

}  // namespace instep::os
