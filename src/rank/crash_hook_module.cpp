// Preloaded into an MPI program, so that a crash has frames without a core. It stands in for the
// default action of the crash signals: the program's own handlers run as before, and only a thread
// that is about to die waits a moment for the agent to look at it. It uses the C library alone.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "model/crash_record.h"
#include "rank/crash_hook_carrier.h"

namespace {

using instep::CrashRecord;
using Action = struct sigaction;

constexpr int crash_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
// A full stack leaves no room for a handler. Pages that are not used cost nothing.
constexpr std::size_t spare_stack_bytes = 1 << 18;

int agent = 0;        // 0: the hook only passes calls on
Action wanted[NSIG];  // what the program believes to be installed
pthread_key_t spare_stack_key;
[[gnu::tls_model("initial-exec")]] thread_local CrashRecord record;

// By now it has been looked up, unless another library's constructor ran before ours.
template <auto function>
auto next(const char* name) {
  static void* found = nullptr;
  if (found == nullptr) found = dlsym(RTLD_NEXT, name);
  return reinterpret_cast<decltype(function)>(found);
}

int real_sigaction(int number, const Action* action, Action* old) {
  return next<&sigaction>("sigaction")(number, action, old);
}

bool is_hooked(int number) { return agent != 0 && std::ranges::count(crash_signals, number) > 0; }

// A handler that raises the signal again must not hide the fault that it was called for.
void note_fault(const siginfo_t& fault, const ucontext_t& context) {
  CrashRecord now{0,
                  fault.si_signo,
                  fault.si_code,
                  static_cast<int>(syscall(SYS_gettid)),
                  reinterpret_cast<std::uint64_t>(fault.si_addr),
                  record.stack_top,
                  record.stack_bytes};
  const mcontext_t& machine = context.uc_mcontext;
#if defined(__x86_64__)
  for (const int name :
       {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9,
        REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP}) {
    now.registers[now.register_count++] = machine.gregs[name];
  }
  now.program_counter = machine.gregs[REG_RIP];
  now.stack_pointer = machine.gregs[REG_RSP];
#elif defined(__aarch64__)
  for (const std::uint64_t value : machine.regs) now.registers[now.register_count++] = value;
  now.stack_pointer = now.registers[now.register_count++] = machine.sp;
  now.program_counter = machine.pc;
#endif
  const bool is_in_handler =
      now.stack_pointer - reinterpret_cast<std::uint64_t>(context.uc_stack.ss_sp) <
      context.uc_stack.ss_size;
  const bool is_raised_again = now.code <= 0 && now.program_counter == record.program_counter;
  if (record.signal == 0 || !(is_in_handler || is_raised_again))
    std::memcpy(static_cast<void*>(&record), &now, sizeof now);
}

void show_to_agent() {
  prctl(PR_SET_PTRACER, agent);
  if (sigqueue(agent, instep::crash_signal(), {.sival_ptr = &record}) != 0) return;
  constexpr timespec millisecond{0, 1'000'000};
  for (int naps = 0; naps < 1500 && record.was_read == 0; ++naps) nanosleep(&millisecond, nullptr);
}

void on_crash_signal(int number, siginfo_t* fault, void* context) {
  const int code = errno;
  note_fault(*fault, *static_cast<ucontext_t*>(context));
  const Action action = wanted[number];
  if (action.sa_handler == SIG_DFL) {
    show_to_agent();
    real_sigaction(number, &action, nullptr);
    // An instruction faults again by itself, which keeps a core true.
    if (fault->si_code <= 0 || (number == SIGBUS && fault->si_code == BUS_MCEERR_AO)) raise(number);
    return;
  }
  if ((action.sa_flags & SA_RESETHAND) != 0) wanted[number].sa_handler = SIG_DFL;
  errno = code;
  (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(number, fault, context)
                                      : action.sa_handler(number);
}

int install(int number, const Action& action) {
  Action ours = wanted[number] = action;
  if (action.sa_handler == SIG_IGN) return real_sigaction(number, &action, nullptr);
  ours.sa_sigaction = on_crash_signal;
  ours.sa_flags = static_cast<int>((action.sa_flags | SA_SIGINFO | SA_ONSTACK) & ~SA_RESETHAND);
  return real_sigaction(number, &ours, nullptr);
}

void drop_spare_stack(void* memory) {
  const stack_t none{nullptr, SS_DISABLE, 0};
  if (sigaltstack(&none, nullptr) == 0) munmap(memory, spare_stack_bytes);
}

void prepare_thread(std::uint64_t stack_bytes) {
  record.stack_top = reinterpret_cast<std::uint64_t>(__builtin_frame_address(0));
  record.stack_bytes = stack_bytes;
  stack_t spare{};
  if (sigaltstack(nullptr, &spare) != 0 || spare.ss_flags != SS_DISABLE) return;
  spare = {mmap(nullptr, spare_stack_bytes, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0),
           0, spare_stack_bytes};
  if (spare.ss_sp != MAP_FAILED && sigaltstack(&spare, nullptr) == 0)
    pthread_setspecific(spare_stack_key, spare.ss_sp);
}

struct ThreadStart {
  void* (*function)(void*);
  void* argument;
  std::size_t stack_bytes;
};

void* run_thread(void* memory) {
  const ThreadStart start = *static_cast<ThreadStart*>(memory);
  // Not from the heap, whose first use would give each thread an arena of its own.
  munmap(memory, sizeof start);
  prepare_thread(start.stack_bytes);
  return start.function(start.argument);
}

[[gnu::constructor]] void start_hook() {
  next<&execve>("execve");  // not later, in the child of a vfork
  const int listener = instep::rank::take_hook_from_environment();
  if (listener == 0) return;
  rlimit stack{};
  if (getrlimit(RLIMIT_STACK, &stack) != 0 ||
      pthread_key_create(&spare_stack_key, drop_spare_stack) != 0)
    return;
  prepare_thread(stack.rlim_cur == RLIM_INFINITY ? 0 : stack.rlim_cur);
  for (const int number : crash_signals) {
    Action before{};
    real_sigaction(number, nullptr, &before);
    install(number, before);
  }
  agent = listener;
}

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.

extern "C" int sigaction(int number, const Action* action, Action* old) noexcept {
  if (!is_hooked(number)) return real_sigaction(number, action, old);
  Action before{};
  real_sigaction(number, nullptr, &before);
  // The C library has other ways to install a handler, which pass us by.
  if (before.sa_sigaction == on_crash_signal) before = wanted[number];
  const int result = action != nullptr ? install(number, *action) : 0;
  if (old != nullptr) *old = before;
  return result;
}

extern "C" sighandler_t signal(int number, sighandler_t handler) noexcept {
  if (!is_hooked(number)) return next<&signal>("signal")(number, handler);
  Action action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  Action before{};
  return sigaction(number, &action, &before) == 0 ? before.sa_handler : SIG_ERR;
}

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*function)(void*), void* argument) noexcept {
  const auto create = next<&pthread_create>("pthread_create");
  void* memory = agent == 0 ? MAP_FAILED
                            : mmap(nullptr, sizeof(ThreadStart), PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return create(thread, attributes, function, argument);
  auto& start = *static_cast<ThreadStart*>(memory) = {function, argument, 0};
  pthread_attr_t usual;
  pthread_attr_init(&usual);
  pthread_attr_getstacksize(attributes != nullptr ? attributes : &usual, &start.stack_bytes);
  const int result = create(thread, attributes, run_thread, memory);
  if (result != 0) munmap(memory, sizeof start);
  return result;
}

extern "C" int execve(const char* path, char* const* argv, char* const* environment) noexcept {
  return instep::rank::execute_with_hook(next<&execve>("execve"), path, argv, environment);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
