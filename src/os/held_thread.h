// Keeps one thread of a child from running, while the others go on. SIGCONT does not release it.
#pragma once

namespace instep::os {

class HeldThread {
 public:
  // The thread that waits for the process's signals with sigwait, if it has one.
  explicit HeldThread(int pid);
  HeldThread(const HeldThread&) = delete;
  HeldThread& operator=(const HeldThread&) = delete;
  ~HeldThread();

 private:
  int thread_ = 0;
};

}  // namespace instep::os
