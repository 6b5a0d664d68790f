#include "channel/link_watch.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <climits>

namespace instep::channel {
namespace {

constexpr int idle_seconds = 10;

// After an outage of that length. Zero: never. A reader that takes nothing counts as one.
// The kernel counts from the last answer, which may be a probe older than the outage.
void end_link_after(int socket, std::chrono::seconds outage) {
  const int seconds = static_cast<int>(outage.count());
  os::set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT,
                 seconds == 0 ? INT_MAX : (seconds + idle_seconds + 1) * 1000);
}

constexpr std::chrono::seconds between_looks(2);
constexpr std::chrono::seconds longest_retransmission_wait(120);

}  // namespace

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

LinkWatch::LinkWatch(os::EventLoop& loop, int socket, std::chrono::seconds patience,
                     Handlers handlers)
    : loop_(loop), socket_(socket), patience_(patience), handlers_(std::move(handlers)) {
  os::set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  os::set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, idle_seconds);
  os::set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 1);
  leave_to_kernel();
}

void LinkWatch::leave_to_kernel() {
  is_kernels_ = true;
  end_link_after(socket_, patience_);
}

bool LinkWatch::may_write() {
  look_soon();
  if (!is_kernels_) return true;
  if (state_of_link(socket_).is_silent) return false;
  end_link_after(socket_, {});
  is_kernels_ = false;
  return true;
}

// At the same moments for all links, so that thousands of them cost one waking.
void LinkWatch::look_now_and_then() {
  if (!handlers_.silent) return;
  constexpr std::chrono::milliseconds period = std::chrono::seconds(15);
  const auto now =
      std::chrono::ceil<std::chrono::milliseconds>(os::EventLoop::Clock::now().time_since_epoch());
  loop_.after(period - now % period, [watch = weak_from_this()] {
    const auto living = watch.lock();
    if (!living || !living->handlers_.silent) return;
    if (state_of_link(living->socket_).is_silent) living->look_soon();
    living->look_now_and_then();
  });
}

void LinkWatch::look_soon() {
  if (std::exchange(will_look_, true)) return;
  loop_.after(between_looks, [watch = weak_from_this()] {
    if (const auto living = watch.lock()) living->look();
  });
}

void LinkWatch::look() {
  will_look_ = false;
  const LinkState link = state_of_link(socket_);
  if (!link.has_unacknowledged) leave_to_kernel();
  if (link.has_unacknowledged || link.is_silent) look_soon();
  if (!link.is_silent) {
    silence_ = {};
    return handlers_.answers_again();
  }
  if (handlers_.silent) std::exchange(handlers_.silent, {})();
  silence_ += between_looks;
  // The wait between two tries doubles, so the first after an outage may come that much later.
  const auto limit = patience_ + std::min(patience_, longest_retransmission_wait);
  if (patience_.count() > 0 && silence_ >= limit) handlers_.dead();
}

}  // namespace instep::channel
