#include "os/held_thread.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "model/text.h"
#include "os/files.h"
#include "os/process_tree.h"

namespace instep::os {

HeldThread::HeldThread(int pid) {
  for (const std::string& name : list_directory("/proc/" + std::to_string(pid) + "/task")) {
    const int thread = static_cast<int>(to_integer(name).value_or(0));
    if (!process_file(pid, "task/" + name + "/syscall").starts_with(std::to_string(SYS_rt_sigtimedwait) + " ") ||
        ptrace(PTRACE_SEIZE, thread, 0, 0) != 0) continue;
    ptrace(PTRACE_INTERRUPT, thread, 0, 0);
    // Only a thread that has stopped can be let go.
    siginfo_t stop{};
    waitid(P_PID, thread, &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL);
    thread_ = thread;
    return;
  }
}

HeldThread::~HeldThread() {
  if (thread_ != 0) ptrace(PTRACE_DETACH, thread_, 0, 0);
}

}  // namespace instep::os
