// Stopping a thread with ptrace interrupts a system call that it enters at that moment. These
// functions hide that from the program. They act on a stopped thread that the caller traces, and do
// nothing on other CPUs than x86-64, whose kernels do not say which call it was.
#pragma once

namespace instep::stacks {

// Whether a stop would shorten this call, or make it fail with EINTR.
bool is_interrupted_by_stop(long call);

// Has the kernel restart a call that failed with EINTR. Returns true if the call was a write that
// the stop may have shortened, in which case the thread must stay stopped for finish_write().
bool restart_interrupted_call(int thread);

// Writes the rest for the thread, and corrects the call's result. It blocks as the call would have.
void finish_write(int pid, int thread);

}  // namespace instep::stacks
