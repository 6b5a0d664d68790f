// The socket options behind tcp_link.h.
#include "os/tcp_link.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <climits>

namespace instep::os {
namespace {

constexpr int idle_seconds = 10;

}  // namespace

void set_option(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

void probe_link(int socket) {
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, idle_seconds);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 1);
}

// The kernel counts from the last answer, which may be a probe older than the outage.
void end_link_after(int socket, std::chrono::seconds outage) {
  const int seconds = static_cast<int>(outage.count());
  set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT,
             seconds == 0 ? INT_MAX : (seconds + idle_seconds + 1) * 1000);
}

LinkState state_of_link(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
  int queued = 0;
  ioctl(socket, TIOCOUTQ, &queued);
  // One probe may just be on its way.
  const bool was_asked = info.tcpi_retransmits > 1 || info.tcpi_probes > 1;
  return {info.tcpi_state == TCP_ESTABLISHED, queued > 0,
          was_asked && info.tcpi_last_ack_recv >= idle_seconds * 1000};
}

}  // namespace instep::os
