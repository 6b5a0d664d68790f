#include "os/watched_process.h"

#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "model/text.h"
#include "os/files.h"

namespace instep::os {
namespace {

void tell(int reports, const Ending& ending) {
  write_all(reports, {reinterpret_cast<const char*>(&ending), sizeof ending});
}

std::optional<Ending> hear(int reports) {
  Ending ending;
  pollfd ready{reports, POLLIN, 0};
  while (poll(&ready, 1, -1) < 0) continue;
  if (read(reports, &ending, sizeof ending) != sizeof ending) return std::nullopt;
  return ending;
}

// The orphan's parent. It reports a pair of the process id and an error's code, then the ending.
[[noreturn]] void keep_orphan(const ProcessSpec& spec, int reports) {
  try {
    setpgid(0, 0);
    // A signal that is sent to mpirun by name must not reach this copy of it.
    prctl(PR_SET_NAME, "instep-keeper");
    const int pid = start_process(spec);
    for (const std::string& name : list_directory("/proc/self/fd")) {
      if (const auto descriptor = to_integer(name); descriptor != reports)
        close(static_cast<int>(*descriptor));
    }
    tell(reports, {pid});
    tell(reports, wait_for(pid));
  } catch (const StartError& error) {
    tell(reports, {0, error.code()});
  }
  _exit(0);
}

}  // namespace

WatchedProcess::WatchedProcess(EventLoop& loop, Children& children, const ProcessSpec& spec,
                               Kinship kinship, std::function<void(const Ending&)> ended)
    : loop_(loop), children_(children), ended_(std::move(ended)) {
  if (kinship == Kinship::orphan) {
    start_orphan(spec);
    return;
  }
  pid_ = start_process(spec);
  children_.watch(pid_, [this](const Reaped& child) { report(child.ending); });
}

WatchedProcess::~WatchedProcess() {
  children_.forget(pid_);
  if (reports_) loop_.forget(reports_.get());
}

void WatchedProcess::start_orphan(const ProcessSpec& spec) {
  Link link = pipe_from_child();
  const pid_t go_between = fork();
  if (go_between < 0) throw system_error("make a process");
  if (go_between == 0) {
    if (fork() == 0) keep_orphan(spec, link.theirs.get());
    _exit(0);
  }
  link.theirs.close();
  wait_for(go_between);
  const Ending start = hear(link.ours.get()).value_or(Ending{0, EAGAIN});
  const int pid = start.code;
  if (pid == 0) throw StartError(spec.path, nullptr, start.signal);
  pid_ = pid;
  reports_ = std::move(link.ours);
  loop_.on_readable(reports_.get(), [this] {
    loop_.on_readable(reports_.get(), {});
    report(hear(reports_.get()).value_or(Ending{0, SIGKILL}));
  });
}

void WatchedProcess::report(const Ending& ending) {
  pid_ = 0;
  ended_(ending);
}

void WatchedProcess::send(int signal) const {
  if (pid_ > 0) kill(pid_, signal);
}

}  // namespace instep::os
