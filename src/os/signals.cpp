#include "os/signals.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

namespace instep::os {
namespace {

sigset_t block(const std::vector<int>& numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) {
    struct sigaction current {};
    if (number == SIGHUP && sigaction(number, nullptr, &current) == 0 &&
        current.sa_handler == SIG_IGN)
      continue;
    sigaddset(&set, number);
  }
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  return set;
}

}  // namespace

SignalWatch::SignalWatch(EventLoop& loop, const std::vector<int>& numbers,
                         std::function<void(const Signal&)> handler)
    : loop_(loop) {
  const sigset_t set = block(numbers);
  queue_ = Descriptor(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!queue_) throw system_error("watch for signals");
  loop_.on_readable(queue_.get(), [this, handler = std::move(handler)] {
    signalfd_siginfo info{};
    while (read(queue_.get(), &info, sizeof info) == sizeof info) {
      handler({static_cast<int>(info.ssi_signo), static_cast<int>(info.ssi_pid),
               info.ssi_code == SI_KERNEL, info.ssi_fd});
    }
  });
}

std::vector<int> signals_for_ranks() {
  std::vector<int> numbers = {SIGHUP,  SIGINT,  SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2,   SIGALRM,
                              SIGTERM, SIGCONT, SIGTSTP, SIGURG,  SIGXCPU, SIGVTALRM, SIGPWR};
  // The last two real-time signals are our own. The very last is for write_briefly and ParentWatch.
  for (int number = SIGRTMIN; number < signal_for_input(); ++number) numbers.push_back(number);
  return numbers;
}

int signal_for_input() { return SIGRTMAX - 1; }

// The signal also comes when the thread that started us ends.
ParentWatch::ParentWatch(EventLoop& loop, std::function<void()> orphaned)
    : signal_(loop, {SIGRTMAX},
              [parent = getppid(), orphaned = std::move(orphaned)](const Signal&) {
                if (getppid() != parent) orphaned();
              }) {
  prctl(PR_SET_PDEATHSIG, SIGRTMAX);
}

void block_all_signals() noexcept {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
}

bool is_from_own_group(const Signal& signal) {
  return signal.sender > 0 && signal.sender != getppid() && getpgid(signal.sender) == getpgrp();
}

void block_input_output_signals() { block({SIGPIPE, SIGXFSZ, SIGTTIN, SIGTTOU}); }

bool take_continuation() {
  const sigset_t set = block({SIGCONT});
  const timespec at_once{};
  return sigtimedwait(&set, nullptr, &at_once) == SIGCONT;
}

void stop_unless_continued() {
  sigset_t pending;
  sigpending(&pending);
  if (sigismember(&pending, SIGCONT) == 0) raise(SIGSTOP);
}

void reset_signals() noexcept {
  // A shell ignores the first two in a background command, but we pass them on to take effect.
  for (const int number : {SIGINT, SIGQUIT, SIGPIPE}) signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

std::string describe_signal(int number) {
  constexpr std::pair<int, const char*> names[] = {
      {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},
      {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGKILL, "SIGKILL"},
      {SIGUSR1, "SIGUSR1"}, {SIGSEGV, "SIGSEGV"}, {SIGUSR2, "SIGUSR2"}, {SIGPIPE, "SIGPIPE"},
      {SIGTERM, "SIGTERM"}, {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}};
  std::string text = "signal " + std::to_string(number) + " (";
  for (const auto& name : names) {
    if (name.first == number) text.append(name.second).append(", ");
  }
  return text + strsignal(number) + ")";
}

}  // namespace instep::os
