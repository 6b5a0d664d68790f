// Passes every signal on unchanged, and looks at a thread only when the signal will kill it.
#include "diagnose/stacks/capture/crash_tracer.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "diagnose/stacks/capture/stack_snapshot.h"

namespace instep::stacks {
namespace {

// The C library keeps a thread's own data at the top of its stack.
std::uint64_t thread_pointer(int thread) {
#if defined(__x86_64__)
  return ptrace(PTRACE_PEEKUSER, thread, offsetof(user_regs_struct, fs_base), 0);
#else
  std::uint64_t pointer = 0;
  iovec place{&pointer, sizeof pointer};
  ptrace(PTRACE_GETREGSET, thread, NT_ARM_TLS, &place);
  return pointer;
#endif
}

// Compilers put these where a program must stop, as for __builtin_trap() on x86.
bool is_deliberate_trap(int thread, std::uint64_t address) {
  const long first_bytes = ptrace(PTRACE_PEEKTEXT, thread, address, 0) & 0xffff;
  return first_bytes == 0x0b0f || first_bytes == 0xb90f;
}

struct StackBounds {
  std::uint64_t top = 0;
  std::uint64_t bytes = 0;  // 0: unlimited, or unknown
};

StackBounds stack_of(int pid, int thread, const os::MemoryMap& map) {
  if (thread != pid) {
    const std::uint64_t top = thread_pointer(thread);
    const os::Mapping* stack = os::mapping_at(map, top);
    return stack != nullptr ? StackBounds{top, top - stack->start} : StackBounds{};
  }
  const auto stack = std::ranges::find(map, "[stack]", &os::Mapping::name);
  rlimit limit{};
  if (stack == map.end() || prlimit(pid, RLIMIT_STACK, nullptr, &limit) != 0) return {};
  return {stack->end - 1, limit.rlim_cur == RLIM_INFINITY ? 0 : limit.rlim_cur};
}

// A program may keep stacks of its own anywhere, so a low stack pointer alone shows nothing.
bool overflows(const StackBounds& stack, std::uint64_t pointer, std::uint64_t address,
               const os::MemoryMap& map) {
  constexpr std::uint64_t slack = 1 << 17;
  const std::uint64_t end = stack.top - stack.bytes;
  const os::Mapping* in_use = os::mapping_at(map, pointer);
  return stack.bytes > 0 && pointer < end + slack && address + slack > pointer &&
         address < end + slack &&
         (address + slack > end || in_use == nullptr || !in_use->is_writable);
}

}  // namespace

CrashTracer::CrashTracer(os::Children& children, std::function<void(TracedCrash)> crashed)
    : crashed_(std::move(crashed)) {
  children.on_traced_stop([this](int thread, int status) { on_stop(thread, status); });
}

void CrashTracer::trace(int pid) {
  ptrace(PTRACE_SEIZE, pid, 0,
         long{PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK});
  kill(pid, SIGCONT);
}

void CrashTracer::on_stop(int thread, int status) {
  const int number = status & 0xff;
  const int event = status >> 8;
  if (event == 0 && is_crash_signal(number)) on_crash_signal(thread, number);
  const bool is_suspended = event == PTRACE_EVENT_STOP && number != SIGTRAP;
  ptrace(is_suspended ? PTRACE_LISTEN : PTRACE_CONT, thread, 0, long{event == 0 ? number : 0});
}

void CrashTracer::on_crash_signal(int thread, int number) {
  siginfo_t signal{};
  ptrace(PTRACE_GETSIGINFO, thread, 0, &signal);
  const std::string status = os::process_file(thread, "status");
  const int pid = to_int(os::status_value(status, "Tgid"), thread);
  ThreadFault seen{{number, thread == pid},
                   {.id = thread},
                   reinterpret_cast<std::uint64_t>(signal.si_addr),
                   signal.si_code};
  read_registers(seen.thread);
  const auto handled = os::signal_mask(status, "SigCgt") | os::signal_mask(status, "SigIgn");
  if ((handled >> (number - 1) & 1U) != 0) {
    if (signal.si_code > 0) handled_[thread] = std::move(seen);
    return;
  }
  // The first fault counts, if its handler raised the signal again or had no stack left to run on.
  const os::MemoryMap map = os::memory_map_of(pid);
  if (const auto earlier = handled_.extract(thread);
      earlier && (signal.si_code <= 0 || signal.si_code == SI_KERNEL)) {
    const std::uint64_t then = earlier.mapped().thread.stack_pointer;
    const std::uint64_t now = seen.thread.stack_pointer;
    const bool is_in_handler = now <= then || os::mapping_at(map, now) != os::mapping_at(map, then);
    if (earlier.mapped().fault.signal == number && is_in_handler) seen = earlier.mapped();
  }

  Fault& fault = seen.fault;
  const StackBounds stack = stack_of(pid, thread, map);
  const os::Mapping* mapping = os::mapping_at(map, seen.address);
  if (number == SIGSEGV && seen.code > 0 &&
      overflows(stack, seen.thread.stack_pointer, seen.address, map)) {
    fault.overflowed_stack_bytes = static_cast<long long>(stack.bytes);
  } else if (number == SIGBUS && seen.code == BUS_ADRERR && mapping != nullptr) {
    fault.mapped_file = mapping->name;
    fault.mapped_offset = static_cast<long long>(mapping->offset + seen.address - mapping->start);
  } else if (number == SIGILL && seen.code > 0) {
    fault.is_unknown_instruction = !is_deliberate_trap(thread, seen.address);
  }
  const std::uint64_t in_stack = fault.overflowed_stack_bytes > 0 ? stack.top : 0;
  crashed_({fault, snapshot_of_stopped_thread(pid, std::move(seen.thread), in_stack)});
}

}  // namespace instep::stacks
