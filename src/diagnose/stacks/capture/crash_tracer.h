// Traces ranks, with all their threads and children, to copy the stack of one that is about to die.
// Only --crash-frames asks for this, since a traced program cannot be attached to by a debugger.
#pragma once

#include "diagnose/causes/evidence.h"
#include "os/children.h"

namespace instep::stacks {

class CrashTracer {
 public:
  // `crashed` is called while the process is still there.
  CrashTracer(os::Children& children, std::function<void(TracedCrash)> crashed);

  // Takes over a child that is stopped at its first instruction, and lets it run.
  static void trace(int pid);

 private:
  struct ThreadFault {
    Fault fault;
    ThreadSnapshot thread;
    std::uint64_t address = 0;
    int code = 0;
  };

  void on_stop(int thread, int status);
  void on_crash_signal(int thread, int number);

  std::function<void(TracedCrash)> crashed_;
  std::map<int, ThreadFault> handled_;  // by thread: the last that went to a handler
};

}  // namespace instep::stacks
