// When the kernel watches a link, and when we do.
#include "channel/link_watch.h"

#include <algorithm>

#include "os/tcp_link.h"

namespace instep::channel {
namespace {

constexpr std::chrono::seconds between_looks(2);
constexpr std::chrono::seconds longest_retransmission_wait(120);

}  // namespace

LinkWatch::LinkWatch(os::EventLoop& loop, int socket, std::chrono::seconds patience,
                     Handlers handlers)
    : loop_(loop), socket_(socket), patience_(patience), handlers_(std::move(handlers)) {
  os::probe_link(socket_);
  leave_to_kernel();
}

void LinkWatch::leave_to_kernel() {
  is_kernels_ = true;
  os::end_link_after(socket_, patience_);
}

bool LinkWatch::may_write() {
  look_soon();
  if (!is_kernels_) return true;
  if (os::state_of_link(socket_).is_silent) return false;
  os::end_link_after(socket_, {});
  is_kernels_ = false;
  return true;
}

// At the same moments for all links, so that thousands of them cost one waking.
void LinkWatch::look_now_and_then() {
  constexpr std::chrono::milliseconds period = std::chrono::seconds(15);
  const auto now =
      std::chrono::ceil<std::chrono::milliseconds>(os::EventLoop::Clock::now().time_since_epoch());
  loop_.after(period - now % period, [watch = weak_from_this()] {
    const auto living = watch.lock();
    if (!living || !living->handlers_.silent) return;
    if (os::state_of_link(living->socket_).is_silent) living->look_soon();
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
  const os::LinkState link = os::state_of_link(socket_);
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
