// Stops each thread with ptrace for as short a time as it can, and copies its stack.
#include "os/stack_snapshot.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <ctime>
#include <future>
#include <thread>
#include <tuple>

#include "model/stacks.h"
#include "model/text.h"
#include "os/files.h"
#include "os/interrupted_call.h"
#include "os/memory_map.h"
#include "os/process_tree.h"

namespace instep::os {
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

struct Subject {
  ProcessSnapshot snapshot;
  MemoryMap regions;
  std::size_t words = 0;
};

void read_regions(Subject& subject) {
  subject.regions = memory_map_of(subject.snapshot.pid);
  std::set<std::string_view> code_files;
  for (const Mapping& region : subject.regions) {
    if (region.is_code && !region.name.empty()) code_files.insert(region.name);
  }
  for (const Mapping& region : subject.regions) {
    if (code_files.contains(region.name)) subject.snapshot.maps.append(region.line).append("\n");
  }
}

// Copies the part of a stack between two distances from its top.
void copy_stack(Subject& subject, ThreadSnapshot& thread, Word from, Word to, Word inside = 0) {
  const Mapping* stack = mapping_at(subject.regions, inside != 0 ? inside : thread.stack_pointer);
  if (stack == nullptr) return;
  constexpr Word red_zone = 128;
  const Word top = std::max(stack->start, (thread.stack_pointer - red_zone) & ~Word{7});
  const Word end = std::min(stack->end, top + to);
  std::vector<Word> chunk(8192);
  for (Word at = top + from; at < end && subject.words < most_words;) {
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
      const Mapping* target = chunk[i] == 0 ? nullptr : mapping_at(subject.regions, chunk[i]);
      if (target == nullptr || (!target->is_code && target != stack)) continue;
      thread.addresses.push_back(at);
      thread.words.push_back(chunk[i]);
      ++subject.words;
    }
  }
}

// "running", or the number of the call that it is blocked in, its arguments, and where it is.
std::string call_of(const Subject& subject, const ThreadSnapshot& thread) {
  return process_file(subject.snapshot.pid, "task/" + std::to_string(thread.id) + "/syscall");
}

// Without a stop, and so without its other registers. False: it has moved on meanwhile.
bool read_blocked_thread(Subject& subject, ThreadSnapshot& thread, const std::string& call) {
  const auto fields = split(call, " \n");
  if (fields.size() < 3) return false;
  thread.stack_pointer = hexadecimal(fields[fields.size() - 2]);
  thread.program_counter = hexadecimal(fields.back());
  copy_stack(subject, thread, 0, bytes_while_stopped);
  if (call_of(subject, thread) == call) return true;
  subject.words -= thread.words.size();
  thread = {.id = thread.id};
  return false;
}

std::string why_not_traced(int pid, int code) {
  const std::string status = process_file(pid, "status");
  if (code == ESRCH || status.empty() || status_value(status, "State") == "Z") return has_ended;
  if (status_value(status, "TracerPid") != "0") return "no stack: a debugger is attached";
  const std::string scope = try_read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("0");
  if (scope[0] >= '2')
    return "no stack: kernel.yama.ptrace_scope=" + scope.substr(0, 1) + " forbids it";
  return std::string("no stack: ptrace is forbidden for this process: ") + std::strerror(code);
}

class Tracer {
 public:
  // If `are_ours`, a CrashTracer has them already, and lets them go on when the loop next turns.
  Tracer(std::vector<Subject>& subjects, PauseClock::time_point deadline, bool are_ours)
      : subjects_(subjects), deadline_(deadline), are_ours_(are_ours) {}

  void run() {
    for (Subject& subject : subjects_) {
      for (ThreadSnapshot& thread : subject.snapshot.threads) {
        interrupt(subject, thread);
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
    Subject* subject;
    ThreadSnapshot* thread;
    PauseClock::time_point last_seen_running;
  };

  void interrupt(Subject& subject, ThreadSnapshot& thread) {
    for (int look = 0;; ++look) {
      const std::string call = call_of(subject, thread);
      if (!is_spoilt_by_stop(to_integer(call.substr(0, call.find(' '))).value_or(-1))) break;
      if (read_blocked_thread(subject, thread, call) || look == most_looks) return;
    }
    const auto now = PauseClock::now();
    if ((are_ours_ || ptrace(PTRACE_SEIZE, thread.id, 0, 0) == 0) &&
        ptrace(PTRACE_INTERRUPT, thread.id, 0, 0) == 0) {
      awaited_.push_back({&subject, &thread, now});
    } else if (thread.id == subject.snapshot.pid) {
      subject.snapshot.trouble = why_not_traced(thread.id, errno);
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
    copy_stack(*awaited.subject, thread, 0, bytes_while_stopped);
    // It may have stopped for a signal of its own, which it must still get.
    const long signal = stop.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : stop.si_status;
    if (signal == 0 && restart_interrupted_call(thread.id) && !are_ours_) {
      writers.emplace(awaited.subject->snapshot.pid, thread.id);
    } else if (!are_ours_) {
      ptrace(PTRACE_DETACH, thread.id, 0, signal);
    }
    const auto pause = PauseClock::now() - awaited.last_seen_running;
    int& longest = awaited.subject->snapshot.pause_microseconds;
    longest = std::max(longest, static_cast<int>(pause / std::chrono::microseconds(1)));
    return true;
  }

  std::vector<Subject>& subjects_;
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

void list_threads_of(ProcessSnapshot& process) {
  process.threads.push_back({.id = process.pid});
  for (const std::string& name : list_directory("/proc/" + std::to_string(process.pid) + "/task")) {
    const int id = static_cast<int>(to_integer(name).value_or(process.pid));
    if (id != process.pid && process.threads.size() < most_threads)
      process.threads.push_back({.id = id});
  }
}

// The outer frames change seldom, so they are copied while the thread runs.
void finish_snapshot(Subject& subject) {
  ProcessSnapshot& process = subject.snapshot;
  for (ThreadSnapshot& thread : process.threads) {
    if (thread.stack_pointer == 0) read_blocked_thread(subject, thread, call_of(subject, thread));
    copy_stack(subject, thread, bytes_while_stopped,
               thread.id == process.pid ? most_main_stack_bytes : most_thread_stack_bytes);
  }
  std::erase_if(process.threads, [](const ThreadSnapshot& t) { return t.stack_pointer == 0; });
  if (!process.threads.empty()) {
    process.trouble.clear();
  } else if (process.trouble.empty()) {
    process.trouble =
        process_file(process.pid, "maps").empty() ? has_ended : "no stack: it did not stop in time";
  }
}

}  // namespace

void read_registers(ThreadSnapshot& thread) {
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
#else
  (void)thread;
#endif
}

ProcessSnapshot find_working_process(int pid) {
  std::vector<int> family = descendants_of(pid);
  family.insert(family.begin(), pid);
  ProcessSnapshot best{.pid = pid};
  std::tuple<bool, long long> best_claim{false, -1};
  for (const int member : family) {
    const std::string status = process_file(member, "status");
    const std::string_view state = status_value(status, "State");
    if (state.empty() || (state == "Z" && member != pid)) continue;
    const ProcessSnapshot candidate{.pid = member, .state = state[0]};
    if (family.size() == 1 || process_file(member, "maps").find("/libmpi") != std::string::npos)
      return candidate;
    // A copy that a program has forked of itself is not the rank.
    const std::string name = process_file(member, "comm");
    if (std::get<bool>(best_claim) && name == process_file(best.pid, "comm")) continue;
    const bool wraps_nothing = std::ranges::all_of(
        descendants_of(member), [&](int child) { return process_file(child, "comm") == name; });
    const std::tuple claim{wraps_nothing, to_integer(status_value(status, "VmRSS")).value_or(0)};
    if (claim > best_claim) std::tie(best, best_claim) = std::tie(candidate, claim);
  }
  return best;
}

ProcessSnapshot snapshot_of_stopped_thread(int pid, ThreadSnapshot thread, Word stack_top) {
  Subject subject{{.pid = pid}};
  read_regions(subject);
  copy_stack(subject, thread, 0,
             thread.id == pid || stack_top != 0 ? most_main_stack_bytes : most_thread_stack_bytes,
             stack_top);
  subject.snapshot.threads.push_back(std::move(thread));
  return subject.snapshot;
}

std::vector<ProcessSnapshot> take_snapshots(const std::vector<int>& pids, bool are_ours,
                                            std::chrono::milliseconds patience) {
  if (pids.empty()) return {};
  std::vector<Subject> subjects;
  for (const int pid : pids) {
    Subject& subject = subjects.emplace_back(Subject{find_working_process(pid)});
    read_regions(subject);
    list_threads_of(subject.snapshot);
  }
  Tracer tracer(subjects, PauseClock::now() + patience, are_ours);
  are_ours ? tracer.run() : trace_in_own_thread(tracer);
  std::vector<ProcessSnapshot> snapshots;
  for (Subject& subject : subjects) {
    finish_snapshot(subject);
    snapshots.push_back(std::move(subject.snapshot));
  }
  return snapshots;
}

}  // namespace instep::os
