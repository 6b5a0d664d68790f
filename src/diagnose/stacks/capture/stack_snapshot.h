#pragma once

#include "diagnose/stacks/merge/stacks.h"

// Looking at running ranks. Under Yama only an ancestor may, so a rank's parent calls these.
namespace instep::stacks {

// The process that does the work of the rank that was started as `pid`, without its threads: the
// one with an MPI library, else the largest that runs no other program.
ProcessSnapshot find_working_process(int pid);

// Of a thread that we trace, and that is stopped.
void read_registers(ThreadSnapshot& thread);

// Of such a thread, once it has its registers. If its stack pointer has run off the stack,
// `stack_top` is an address in that stack.
ProcessSnapshot snapshot_of_stopped_thread(int pid, ThreadSnapshot thread, std::uint64_t stack_top);

// The working process of each of `pids`, with the threads. Each is stopped only while its registers
// and the top of its stack are copied. One that has not stopped within `patience` is read as it is.
// Nothing else may wait for children meanwhile. `are_ours`: our CrashTracer traces them already.
std::vector<ProcessSnapshot> take_snapshots(
    const std::vector<int>& pids, bool are_ours = false,
    std::chrono::milliseconds patience = std::chrono::seconds(1));

}  // namespace instep::stacks
