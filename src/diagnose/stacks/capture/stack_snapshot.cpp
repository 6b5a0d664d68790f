// Stops each thread with ptrace for as short a time as it can, and copies its stack.
#include "diagnose/stacks/capture/stack_snapshot.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <cerrno>
#include <cstring>
#include <ctime>
#include <future>
#include <thread>
#include <tuple>

#include "diagnose/stacks/capture/interrupted_call.h"
#include "model/lists.h"
#include "model/text.h"
#include "os/files.h"
#include "os/process_tree.h"

namespace instep::stacks {
namespace {

using Word = std::uint64_t;
using PauseClock = std::chrono::steady_clock;

constexpr std::size_t most_threads = 64;
constexpr std::size_t most_words = 16'384;  // of one process
constexpr int most_looks = 20;              // at a thread that moves and may not be stopped
constexpr Word bytes_while_stopped = 1 << 20;
constexpr Word most_main_stack_bytes = Word{1} << 30;
// A thread's stack may share its mapping with the heap above it.
constexpr Word most_thread_stack_bytes = 8 << 20;

struct Tracee {
  ProcessSnapshot snapshot;
  os::MemoryMap regions;
  std::size_t words = 0;
};

void read_regions(Tracee& tracee) {
  tracee.regions = os::memory_map_of(tracee.snapshot.pid);
  std::set<std::string_view> code_files;
  for (const os::Mapping& region : tracee.regions) {
    if (region.is_code && !region.name.empty()) code_files.insert(region.name);
  }
  for (const os::Mapping& region : tracee.regions) {
    if (code_files.contains(region.name)) tracee.snapshot.maps.append(region.line).append("\n");
  }
}

// Copies the part of a stack between two distances from its top.
void copy_stack(Tracee& tracee, ThreadSnapshot& thread, Word from, Word to, Word inside = 0) {
  const os::Mapping* stack =
      os::mapping_at(tracee.regions, inside != 0 ? inside : thread.stack_pointer);
  if (stack == nullptr) return;
  constexpr Word red_zone = 128;
  const Word top = std::max(stack->start, (thread.stack_pointer - red_zone) & ~Word{7});
  const Word end = std::min(stack->end, top + to);
  std::vector<Word> chunk(8192);
  for (Word at = top + from; at < end && tracee.words < most_words;) {
    const iovec local{chunk.data(), std::min<Word>(chunk.size() * sizeof(Word), end - at)};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's address.
    const iovec remote{reinterpret_cast<void*>(at), local.iov_len};
    const ssize_t size = process_vm_readv(thread.id, &local, 1, &remote, 1, 0);
    if (size < static_cast<ssize_t>(sizeof(Word))) return;
    if (at == top && thread.stack_pointer >= top && thread.stack_pointer < top + size) {
      const auto* bytes = reinterpret_cast<const char*>(chunk.data());
      thread.top.assign(bytes + (thread.stack_pointer - top), bytes + size);
    }
    for (std::size_t i = 0; i < size / sizeof(Word); ++i, at += sizeof(Word)) {
#ifdef __aarch64__
      chunk[i] &= (Word{1} << 48) - 1;  // return addresses may be signed
#endif
      const os::Mapping* target =
          chunk[i] == 0 ? nullptr : os::mapping_at(tracee.regions, chunk[i]);
      if (target == nullptr || (!target->is_code && target != stack)) continue;
      thread.addresses.push_back(at);
      thread.words.push_back(chunk[i]);
      ++tracee.words;
    }
  }
}

// "running", or the number of the call that it is blocked in, its arguments, and where it is.
std::string call_of(const Tracee& tracee, const ThreadSnapshot& thread) {
  return os::process_file(tracee.snapshot.pid, "task/" + std::to_string(thread.id) + "/syscall");
}

// Without a stop, and so without its other registers. False: it has moved on meanwhile.
bool read_blocked_thread(Tracee& tracee, ThreadSnapshot& thread, const std::string& call) {
  const auto fields = split(call, " \n");
  if (fields.size() < 3) return false;
  thread.stack_pointer = os::hexadecimal(fields[fields.size() - 2]);
  thread.program_counter = os::hexadecimal(fields.back());
  copy_stack(tracee, thread, 0, bytes_while_stopped);
  if (call_of(tracee, thread) == call) return true;
  tracee.words -= thread.words.size();
  thread = {.id = thread.id};
  return false;
}

std::string why_not_traced(int pid, int code) {
  const std::string status = os::process_file(pid, "status");
  if (code == ESRCH || status.empty() || os::status_value(status, "State") == "Z") return has_ended;
  if (os::status_value(status, "TracerPid") != "0") return "no stack: a debugger is attached";
  const std::string scope = os::try_read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("0");
  if (scope[0] >= '2')
    return "no stack: kernel.yama.ptrace_scope=" + scope.substr(0, 1) + " forbids it";
  return std::string("no stack: ptrace is forbidden for this process: ") + std::strerror(code);
}

class Tracer {
 public:
  // If `are_ours`, a CrashTracer has them already, and lets them go on when the loop next turns.
  Tracer(std::vector<Tracee>& tracees, PauseClock::time_point deadline, bool are_ours)
      : tracees_(tracees), deadline_(deadline), are_ours_(are_ours) {}

  void run() {
    for (Tracee& tracee : tracees_) {
      for (ThreadSnapshot& thread : tracee.snapshot.threads) {
        interrupt(tracee, thread);
        collect_stopped();
      }
    }
    for (long nap = 20'000; !awaited_.empty() && PauseClock::now() < deadline_;) {
      const timespec time{0, nap = std::min(2 * nap, 2'000'000L)};
      nanosleep(&time, nullptr);
      collect_stopped();
    }
  }

  // The threads, by their processes, whose writes were cut short. They are still stopped.
  std::multimap<int, int> writers;

 private:
  struct Awaited {
    Tracee* tracee;
    ThreadSnapshot* thread;
    PauseClock::time_point last_seen_running;
  };

  void interrupt(Tracee& tracee, ThreadSnapshot& thread) {
    for (int look = 0;; ++look) {
      const std::string call = call_of(tracee, thread);
      if (!is_interrupted_by_stop(to_integer(call.substr(0, call.find(' '))).value_or(-1))) break;
      if (read_blocked_thread(tracee, thread, call) || look == most_looks) return;
    }
    const auto now = PauseClock::now();
    if ((are_ours_ || ptrace(PTRACE_SEIZE, thread.id, 0, 0) == 0) &&
        ptrace(PTRACE_INTERRUPT, thread.id, 0, 0) == 0) {
      awaited_.push_back({&tracee, &thread, now});
    } else if (thread.id == tracee.snapshot.pid) {
      tracee.snapshot.trouble = why_not_traced(thread.id, errno);
    }
  }

  void collect_stopped() {
    for (auto at = awaited_.begin(); at != awaited_.end();)
      at = collect(*at) ? awaited_.erase(at) : at + 1;
  }

  bool collect(Awaited& awaited) {
    ThreadSnapshot& thread = *awaited.thread;
    const auto now = PauseClock::now();
    siginfo_t stop{};
    // Without WEXITED, so that a rank's ending is left for its parent.
    const int options = WSTOPPED | WNOHANG | __WALL | (are_ours_ ? WNOWAIT : 0);
    if (waitid(P_PID, thread.id, &stop, options) != 0) return true;
    if (stop.si_pid == 0) {
      awaited.last_seen_running = now;
      return false;
    }
    read_registers(thread);
    copy_stack(*awaited.tracee, thread, 0, bytes_while_stopped);
    // It may have stopped for a signal of its own, which it must still get.
    const long signal = stop.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : stop.si_status;
    if (signal == 0 && restart_interrupted_call(thread.id) && !are_ours_) {
      writers.emplace(awaited.tracee->snapshot.pid, thread.id);
    } else if (!are_ours_) {
      ptrace(PTRACE_DETACH, thread.id, 0, signal);
    }
    const auto pause = PauseClock::now() - awaited.last_seen_running;
    int& longest = awaited.tracee->snapshot.pause_microseconds;
    longest = std::max(longest, static_cast<int>(pause / std::chrono::microseconds(1)));
    return true;
  }

  std::vector<Tracee>& tracees_;
  PauseClock::time_point deadline_;
  bool are_ours_;
  std::vector<Awaited> awaited_;
};

// A tracee that has not stopped cannot be detached, and would stop for good when it wakes. But the
// kernel lets it go when the tracing thread ends. That thread also finishes any write, for which
// the caller must not wait, since it may be the reader.
void trace_in_own_thread(Tracer& tracer) {
  std::promise<bool> has_writers;
  std::future<bool> result = has_writers.get_future();
  std::thread thread([&tracer, has_writers = std::move(has_writers)]() mutable {
    tracer.run();
    const auto writers = tracer.writers;
    has_writers.set_value(!writers.empty());
    for (const auto& [pid, writer] : writers) {
      finish_write(pid, writer);
      ptrace(PTRACE_DETACH, writer, 0, 0);
    }
  });
  result.get() ? thread.detach() : thread.join();
}

// The outer frames change seldom, so they are copied while the thread runs.
ProcessSnapshot finish_snapshot(Tracee& tracee) {
  ProcessSnapshot& process = tracee.snapshot;
  for (ThreadSnapshot& thread : process.threads) {
    if (thread.stack_pointer == 0) read_blocked_thread(tracee, thread, call_of(tracee, thread));
    copy_stack(tracee, thread, bytes_while_stopped,
               thread.id == process.pid ? most_main_stack_bytes : most_thread_stack_bytes);
  }
  std::erase_if(process.threads, [](const ThreadSnapshot& t) { return t.stack_pointer == 0; });
  if (!process.threads.empty()) {
    process.trouble.clear();
  } else if (process.trouble.empty()) {
    process.trouble = os::process_file(process.pid, "maps").empty()
                          ? has_ended
                          : "no stack: it did not stop in time";
  }
  return std::move(process);
}

}  // namespace

void read_registers([[maybe_unused]] ThreadSnapshot& thread) {
#if defined(__x86_64__) || defined(__aarch64__)
  user_regs_struct r{};
  iovec place{&r, sizeof r};
  if (ptrace(PTRACE_GETREGSET, thread.id, NT_PRSTATUS, &place) != 0) return;
#endif
#if defined(__x86_64__)
  thread.registers = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                      r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
  thread.program_counter = r.rip;
  thread.stack_pointer = r.rsp;
#elif defined(__aarch64__)
  thread.registers.assign(std::begin(r.regs), std::end(r.regs));
  thread.registers.push_back(r.sp);
  thread.program_counter = r.pc;
  thread.stack_pointer = r.sp;
#endif
}

ProcessSnapshot find_working_process(int pid) {
  std::vector<int> family = os::descendants_of(pid);
  family.insert(family.begin(), pid);
  ProcessSnapshot best{.pid = pid};
  std::tuple<bool, long long> best_claim{false, -1};
  for (const int member : family) {
    const std::string status = os::process_file(member, "status");
    const std::string_view state = os::status_value(status, "State");
    if (state.empty() || (state == "Z" && member != pid)) continue;
    const ProcessSnapshot candidate{.pid = member, .state = state[0]};
    if (family.size() == 1 || contains(os::process_file(member, "maps"), "/libmpi"))
      return candidate;
    // A copy that a program has forked of itself is not the rank.
    const std::string name = os::process_file(member, "comm");
    if (std::get<bool>(best_claim) && name == os::process_file(best.pid, "comm")) continue;
    const bool wraps_nothing = std::ranges::all_of(os::descendants_of(member), [&](int child) {
      return os::process_file(child, "comm") == name;
    });
    const std::tuple claim{wraps_nothing,
                           to_integer(os::status_value(status, "VmRSS")).value_or(0)};
    if (claim > best_claim) std::tie(best, best_claim) = std::tie(candidate, claim);
  }
  return best;
}

ProcessSnapshot snapshot_of_stopped_thread(int pid, ThreadSnapshot thread, Word stack_top) {
  Tracee tracee{{.pid = pid}};
  read_regions(tracee);
  copy_stack(tracee, thread, 0,
             thread.id == pid || stack_top != 0 ? most_main_stack_bytes : most_thread_stack_bytes,
             stack_top);
  tracee.snapshot.threads.push_back(std::move(thread));
  return tracee.snapshot;
}

std::vector<ProcessSnapshot> take_snapshots(const std::vector<int>& pids, bool are_ours,
                                            std::chrono::milliseconds patience) {
  if (pids.empty()) return {};
  std::vector<Tracee> tracees;
  for (const int pid : pids) {
    Tracee& tracee = tracees.emplace_back(Tracee{find_working_process(pid)});
    read_regions(tracee);
    ProcessSnapshot& process = tracee.snapshot;
    process.threads.push_back({.id = process.pid});
    for (const int id : os::threads_of(process.pid)) {
      if (id != process.pid && process.threads.size() < most_threads)
        process.threads.push_back({.id = id});
    }
  }
  Tracer tracer(tracees, PauseClock::now() + patience, are_ours);
  are_ours ? tracer.run() : trace_in_own_thread(tracer);
  std::vector<ProcessSnapshot> snapshots;
  for (Tracee& tracee : tracees) snapshots.push_back(finish_snapshot(tracee));
  return snapshots;
}

}  // namespace instep::stacks
