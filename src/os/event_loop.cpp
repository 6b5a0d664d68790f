#include "os/event_loop.h"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "model/lists.h"

namespace instep::os {

EventLoop::EventLoop() : poller_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!poller_) throw system_error("make an event queue");
}

void EventLoop::on_readable(int descriptor, Callback callback) {
  set(descriptor, &Watch::readable, std::move(callback));
}

void EventLoop::on_writable(int descriptor, Callback callback) {
  set(descriptor, &Watch::writable, std::move(callback));
}

void EventLoop::forget(int descriptor) noexcept {
  const auto watch = watches_.find(descriptor);
  if (watch == watches_.end()) return;
  if (watch->second.registered) epoll_ctl(poller_.get(), EPOLL_CTL_DEL, descriptor, nullptr);
  std::erase(always_ready_, descriptor);
  watches_.erase(watch);
}

void EventLoop::after(std::chrono::milliseconds delay, Callback callback) {
  timers_.emplace(Clock::now() + delay, std::move(callback));
}

void EventLoop::set(int descriptor, std::shared_ptr<Callback> Watch::*slot, Callback callback) {
  Watch& watch = watches_[descriptor];
  const bool changed = static_cast<bool>(watch.*slot) != static_cast<bool>(callback);
  watch.*slot = callback ? std::make_shared<Callback>(std::move(callback)) : nullptr;
  epoll_event event{(watch.readable ? EPOLLIN : 0U) | (watch.writable ? EPOLLOUT : 0U), {}};
  event.data.fd = descriptor;
  if (event.events == 0) return forget(descriptor);
  if (!changed || contains(always_ready_, descriptor)) return;
  const int operation = watch.registered ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
  watch.registered = epoll_ctl(poller_.get(), operation, descriptor, &event) == 0;
  if (watch.registered) return;
  if (errno != EPERM) throw system_error("watch a descriptor");
  always_ready_.push_back(descriptor);
}

void EventLoop::call(int descriptor, std::shared_ptr<Callback> Watch::*slot) {
  const auto found = watches_.find(descriptor);
  if (found == watches_.end()) return;
  // The copy keeps the callback alive if it replaces itself.
  if (const auto callback = found->second.*slot) (*callback)();
}

int EventLoop::milliseconds_to_sleep() const {
  if (!always_ready_.empty()) return 0;
  if (timers_.empty()) return -1;
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(timers_.begin()->first - Clock::now());
  return static_cast<int>(std::max<long long>(left.count(), 0));
}

void EventLoop::run_once() {
  std::array<epoll_event, 64> events{};
  const int count =
      epoll_wait(poller_.get(), events.data(), events.size(), milliseconds_to_sleep());
  for (int i = 0; i < count; ++i) {
    const epoll_event& event = events[i];
    const bool ended = (event.events & (EPOLLHUP | EPOLLERR)) != 0;
    if (ended || (event.events & EPOLLIN) != 0) call(event.data.fd, &Watch::readable);
    if (ended || (event.events & EPOLLOUT) != 0) call(event.data.fd, &Watch::writable);
  }
  for (const int descriptor : std::vector(always_ready_)) {
    call(descriptor, &Watch::readable);
    call(descriptor, &Watch::writable);
  }
  const auto now = Clock::now();
  while (!timers_.empty() && timers_.begin()->first <= now) {
    timers_.extract(timers_.begin()).mapped()();
  }
}

}  // namespace instep::os
