#pragma once

#include <deque>
#include <functional>
#include <mutex>

namespace instep::pmix {

// Carries work from libpmix's threads to the event loop's.
class HandOff {
 public:
  HandOff();
  HandOff(const HandOff&) = delete;
  HandOff& operator=(const HandOff&) = delete;
  ~HandOff();

  // Readable while work is waiting; negative if it could not be made.
  int descriptor() const { return bell_; }

  void post(std::function<void()> work);  // on any thread
  void run();                             // does all that was posted, in order

 private:
  int bell_;
  std::mutex mutex_;
  std::deque<std::function<void()>> queue_;
};

}  // namespace instep::pmix
