#include "os/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace instep::os {
namespace {

Link make_link(int ours, int theirs) {
  set_nonblocking(ours);
  return {Descriptor(ours), Descriptor(theirs)};
}

Link make_pipe(int our_end) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw system_error("make a pipe");
  return make_link(ends[our_end], ends[1 - our_end]);
}

}  // namespace

Error system_error(std::string_view action) {
  const int code = errno;
  return Error(std::string("cannot ").append(action).append(": ").append(std::strerror(code)),
               code == EMFILE ? "raise the hard limit on open files (ulimit -Hn)" : "");
}

void Descriptor::close() {
  if (number_ >= 0) ::close(std::exchange(number_, -1));
}

Link pipe_from_child() { return make_pipe(0); }
Link pipe_to_child() { return make_pipe(1); }

Link socket_to_child() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    throw system_error("make a socket pair");
  }
  return make_link(ends[0], ends[1]);
}

void set_option(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

void set_nonblocking(int descriptor) {
  fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK);
}

std::optional<std::size_t> read_some(int descriptor, std::span<char> buffer) {
  const ssize_t count = read(descriptor, buffer.data(), buffer.size());
  if (count >= 0) return count;
  if (errno == EAGAIN || errno == EINTR) return std::nullopt;
  return 0;
}

std::optional<std::size_t> write_some(int descriptor, std::string_view bytes) {
  const ssize_t count = write(descriptor, bytes.data(), bytes.size());
  if (count >= 0) return count;
  if (errno == EAGAIN || errno == EINTR) return 0;
  return std::nullopt;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto written = write_some(descriptor, bytes);
    if (!written) return false;
    bytes.remove_prefix(*written);
    pollfd room{descriptor, POLLOUT, 0};
    if (*written == 0) poll(&room, 1, -1);
  }
  return true;
}

}  // namespace instep::os
