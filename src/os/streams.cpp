#include "os/streams.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <ctime>
#include <filesystem>

namespace instep::os {
namespace {

// A timer whose signal does nothing but interrupt this thread's system call.
timer_t make_interrupter() {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  sigaction(SIGRTMAX, &action, nullptr);
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGRTMAX;
  event._sigev_un._tid = static_cast<pid_t>(syscall(SYS_gettid));
  timer_t timer{};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) throw system_error("make a timer");
  return timer;
}

}  // namespace

void fill_standard_descriptors() {
  for (int descriptor = 0; descriptor <= 2; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

Descriptor open_null() {
  Descriptor null(open("/dev/null", O_RDWR | O_CLOEXEC));
  if (!null) throw system_error("open /dev/null");
  return null;
}

Descriptor memory_file(std::string_view text) {
  Descriptor file(memfd_create("instep", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), text)) throw system_error("make a file in memory");
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

Descriptor open_output_file(const std::string& path, bool append) {
  std::error_code reported_by_open;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), reported_by_open);
  return Descriptor(
      open(path.c_str(),
           O_WRONLY | O_CREAT | O_CLOEXEC | O_APPEND | O_NONBLOCK | (append ? 0 : O_TRUNC), 0666));
}

Link terminal_from_child() {
  Descriptor ours(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK));
  char name[64];
  if (!ours || unlockpt(ours.get()) != 0 || ptsname_r(ours.get(), name, sizeof name) != 0)
    return pipe_from_child();
  Descriptor theirs(open(name, O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!theirs) return pipe_from_child();
  termios modes{};
  tcgetattr(theirs.get(), &modes);
  cfmakeraw(&modes);
  tcsetattr(theirs.get(), TCSANOW, &modes);
  return {std::move(ours), std::move(theirs)};
}

std::optional<std::size_t> write_briefly(int descriptor, std::string_view bytes) {
  static const timer_t interrupter = make_interrupter();
  constexpr timespec patience{0, 50'000'000};
  const itimerspec on{patience, patience};
  const itimerspec off{};
  timer_settime(interrupter, 0, &on, nullptr);
  const auto written = write_some(descriptor, bytes);
  timer_settime(interrupter, 0, &off, nullptr);
  return written;
}

bool are_same_file(int first, int second) {
  struct stat one {};
  struct stat other {};
  return fstat(first, &one) == 0 && fstat(second, &other) == 0 && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

void widen_pipe(int descriptor, int bytes) { fcntl(descriptor, F_SETPIPE_SZ, bytes); }

bool is_background_terminal(int descriptor) {
  const pid_t foreground = tcgetpgrp(descriptor);
  return foreground > 0 && foreground != getpgrp();
}

}  // namespace instep::os
