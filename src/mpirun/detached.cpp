#include "mpirun/detached.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "model/text.h"
#include "os/files.h"
#include "os/signals.h"
#include "os/streams.h"

namespace instep::mpirun {

bool run_detached(const std::function<void()>& work, std::chrono::milliseconds patience,
                  Streams streams) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return false;
  const os::Descriptor news(ends[0]);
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
  for (const std::string& name : os::list_directory("/proc/self/fd")) {
    const auto number = static_cast<int>(to_integer(name).value_or(-1));
    const bool is_stream = number <= STDERR_FILENO && number != ends[0] && number != ends[1];
    if (number != done && !(is_stream && streams == Streams::kept)) close(number);
  }
  if (fork() == 0) {
    os::fill_standard_descriptors();
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    os::reset_signals();
    for (const int number : {SIGCHLD, SIGALRM}) signal(number, SIG_DFL);
    alarm(120);
    // An exception must not unwind into the caller's code.
    [&]() noexcept { work(); }();  // NOLINT(bugprone-exception-escape)
    signal(SIGPIPE, SIG_IGN);      // the caller may have stopped waiting
    os::write_all(done, "\n");
  }
  _exit(0);
}

}  // namespace instep::mpirun
