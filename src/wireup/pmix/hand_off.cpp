// A locked queue, and an eventfd that wakes the loop.
#include "wireup/pmix/hand_off.h"

#include <sys/eventfd.h>
#include <unistd.h>

namespace instep::pmix {

HandOff::HandOff() : bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

HandOff::~HandOff() {
  if (bell_ >= 0) close(bell_);
}

void HandOff::post(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  if (queue_.empty()) eventfd_write(bell_, 1);
  queue_.push_back(std::move(work));
}

// One at a time, since work may come back into this, and the order must hold through that.
void HandOff::run() {
  for (std::unique_lock lock(mutex_); !queue_.empty(); lock.lock()) {
    const std::function<void()> work = std::move(queue_.front());
    queue_.pop_front();
    eventfd_t rings = 0;
    if (queue_.empty()) eventfd_read(bell_, &rings);
    lock.unlock();
    work();
  }
}

}  // namespace instep::pmix
