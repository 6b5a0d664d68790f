// Boost.Process with vfork, and the child's set-up between that and exec.
#include "os/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/own_process.h"
#include "os/signals.h"
#include "os/streams.h"

// clang-format off
#include <algorithm>  // Boost 1.74's Asio and Process forget these two
#include <utility>
// clang-format on

#include <boost/version.hpp>
#include <cstring>

// Boost looks for vfork with feature macros that glibc has dropped.
#define BOOST_POSIX_HAS_VFORK 1

// Version 2 is missing from older releases, and needs a kernel newer than many clusters have.
#if BOOST_VERSION >= 108600
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/error.hpp>
#include <boost/process/v1/extend.hpp>
#include <boost/process/v1/posix.hpp>
namespace process = boost::process::v1;
#else

#include <boost/process/child.hpp>
#include <boost/process/error.hpp>
#include <boost/process/extend.hpp>
#include <boost/process/posix.hpp>
namespace process = boost::process;
#endif

namespace instep::os {
namespace {

// A spec in the form that the system calls take, so that the child allocates nothing.
class Image {
 public:
  explicit Image(const ProcessSpec& spec)
      : spec_(spec), sources_(spec.descriptors), parent_(getpid()) {
    for (const std::string& word : spec.argv) argv_.push_back(const_cast<char*>(word.c_str()));
    argv_.push_back(nullptr);
    for (const auto& variable : *spec.environment) {
      assignments_.append(variable.first).append("=").append(variable.second).push_back('\0');
    }
    for (std::size_t at = 0; at < assignments_.size(); at = assignments_.find('\0', at) + 1) {
      variables_.push_back(&assignments_[at]);
    }
    variables_.push_back(nullptr);
  }

  const char* path() const { return spec_.path.c_str(); }
  char** argv() { return argv_.data(); }
  char** variables() { return variables_.data(); }

  // What could not be done, or null.
  const char* set_up() noexcept {
    const int count = static_cast<int>(sources_.size());
    for (int& source : sources_) {
      if (source >= 0 && source < count) source = fcntl(source, F_DUPFD_CLOEXEC, count);
    }
    for (int target = 0; target < count; ++target) {
      if (sources_[target] >= 0 && dup2(sources_[target], target) < 0)
        return "pass a descriptor to";
    }
    if (spec_.own_group) setpgid(0, 0);
    if (spec_.dies_with_us && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent_))
      return "watch over";
    reset_signals();
    return spec_.prepare ? spec_.prepare() : nullptr;
  }

 private:
  const ProcessSpec& spec_;
  std::vector<int> sources_;
  pid_t parent_;
  std::vector<char*> argv_;
  std::string assignments_;
  std::vector<char*> variables_;
};

// The child writes here before it exits, since after vfork it shares our memory.
struct ChildFailure {
  const char* volatile action = nullptr;
  volatile int code = 0;
  volatile int pid = 0;
};

struct ImageHandler : process::extend::handler {
  template <typename Executor>
  void on_setup(Executor& executor) const {
    executor.exe = image.path();
    executor.cmd_line = image.argv();
    executor.env = image.variables();
  }

  template <typename Executor>
  void on_exec_setup(Executor& /*executor*/) const {
    if (const char* action = image.set_up()) give_up(action);
  }

  template <typename Executor>
  void on_exec_error(Executor& /*executor*/, const std::error_code& /*error*/) const {
    give_up(nullptr);
  }

  [[noreturn]] void give_up(const char* action) const {
    failure.action = action;
    failure.code = errno;
    failure.pid = getpid();
    _exit(exit_status::cannot_run);
  }

  Image& image;
  ChildFailure& failure;
};

Ending decode_ending(int status) {
  return WIFSIGNALED(status) ? Ending{0, WTERMSIG(status), WCOREDUMP(status) != 0}
                             : Ending{WEXITSTATUS(status), 0};
}

long long microseconds_in(const timeval& time) { return time.tv_sec * 1'000'000LL + time.tv_usec; }

}  // namespace

StartError::StartError(const std::string& path, const char* action, int code)
    : Error(std::string("cannot ") + (action != nullptr ? action : "run") + " " + quote(path) +
            ": " + std::strerror(code)),
      in_exec_(action == nullptr),
      code_(code) {}

int start_process(const ProcessSpec& spec) {
  Image image(spec);
  ChildFailure failure;
  std::error_code fork_error;
  process::child child(ImageHandler{{}, image, failure}, process::posix::use_vfork, fork_error);
  child.detach();
  // Boost reports a failed exec as a failure of its own, and forgets the child.
  if (failure.code != 0) {
    wait_for(failure.pid);
    throw StartError(spec.path, failure.action, failure.code);
  }
  if (fork_error) throw StartError(spec.path, "make a process for", fork_error.value());
  return child.id();
}

void become_process(const ProcessSpec& spec) {
  Image image(spec);
  const char* action = image.set_up();
  if (action == nullptr) execve(image.path(), image.argv(), image.variables());
  throw StartError(spec.path, action, errno);
}

void hand_over_to(const std::string& program, std::vector<std::string> argv) {
  std::vector<char*> words(argv.size() + 1);
  std::ranges::transform(argv, words.begin(), [](std::string& word) { return word.data(); });
  execvp(program.c_str(), words.data());
  throw Error(StartError(program, nullptr, errno).what(), "", exit_status::cannot_run);
}

std::optional<Reaped> reap_child() {
  int status = 0;
  rusage use{};
  const int pid = wait4(-1, &status, WNOHANG, &use);
  if (pid <= 0) return std::nullopt;
  if (WIFSTOPPED(status)) return Reaped{.pid = pid, .stop = status >> 8};
  return Reaped{
      pid,
      decode_ending(status),
      {0, microseconds_in(use.ru_utime), microseconds_in(use.ru_stime), use.ru_maxrss * 1024LL}};
}

Ending wait_for(int pid) {
  int status = 0;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) continue;
  return decode_ending(status);
}

void end_like(const Ending& ending) {
  if (ending.signal != 0) {
    prctl(PR_SET_DUMPABLE, 0);
    signal(ending.signal, SIG_DFL);
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, ending.signal);
    sigprocmask(SIG_SETMASK, &others, nullptr);
    raise(ending.signal);
  }
  _exit(ending.status());
}

bool run_detached(const std::function<void()>& work, std::chrono::milliseconds patience,
                  Streams streams) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return false;
  const Descriptor news(ends[0]);
  // Unlike fork's, this child ends without a SIGCHLD, which could stay pending for the launcher.
  const auto child = static_cast<int>(syscall(SYS_clone, 0, 0, 0, 0, 0));
  if (child != 0) {
    close(ends[1]);
    while (child > 0 && waitpid(child, nullptr, __WALL) < 0 && errno == EINTR) continue;
    pollfd answer{news.get(), POLLIN, 0};
    return poll(&answer, 1, static_cast<int>(patience.count())) > 0 && (answer.revents & POLLIN);
  }
  setsid();
  prctl(PR_SET_NAME, "instep-detached");
  const int done = fcntl(ends[1], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  for (const int number : own_descriptors()) {
    const bool is_stream = number <= STDERR_FILENO && number != ends[0] && number != ends[1];
    if (number != done && !(is_stream && streams == Streams::kept)) close(number);
  }
  if (fork() == 0) {
    fill_standard_descriptors();
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    reset_signals();
    for (const int number : {SIGCHLD, SIGALRM}) signal(number, SIG_DFL);
    alarm(120);
    // An exception must not unwind into the caller's code.
    [&]() noexcept { work(); }();  // NOLINT(bugprone-exception-escape)
    signal(SIGPIPE, SIG_IGN);      // the caller may have stopped waiting
    write_all(done, "\n");
  }
  _exit(0);
}

}  // namespace instep::os
