#pragma once

#include <sys/eventfd.h>
#include <unistd.h>

#include <boost/core/noncopyable.hpp>
#include <deque>
#include <functional>
#include <mutex>

namespace instep::pmix {

// Carries work from libpmix's threads to the event loop's.
class HandOff : boost::noncopyable {
 public:
  HandOff() = default;
  ~HandOff() {
    if (bell_ >= 0) close(bell_);
  }

  // Readable while work is waiting; negative if it could not be made.
  int descriptor() const { return bell_; }

  // On any thread.
  void post(std::function<void()> work) {
    const std::lock_guard lock(mutex_);
    if (queue_.empty()) eventfd_write(bell_, 1);
    queue_.push_back(std::move(work));
  }

  // Takes one piece of work at a time, so that the order holds even if that work calls run().
  void run() {
    for (std::unique_lock lock(mutex_); !queue_.empty(); lock.lock()) {
      const std::function<void()> work = std::move(queue_.front());
      queue_.pop_front();
      eventfd_t rings = 0;
      if (queue_.empty()) eventfd_read(bell_, &rings);
      lock.unlock();
      work();
    }
  }

 private:
  int bell_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  std::mutex mutex_;
  std::deque<std::function<void()>> queue_;
};

}  // namespace instep::pmix
