#include "pmi/pmix/hand_off.h"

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

void HandOff::run() {
  std::vector<std::function<void()>> batch;
  {
    const std::lock_guard lock(mutex_);
    if (queue_.empty()) return;
    eventfd_t rings = 0;
    eventfd_read(bell_, &rings);
    batch.swap(queue_);
  }
  for (const auto& work : batch) work();
}

}  // namespace instep::pmix
