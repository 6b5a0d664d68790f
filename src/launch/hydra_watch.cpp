#include "launch/hydra_watch.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "os/process.h"
#include "os/report.h"
#include "os/signals.h"

namespace instep::launch {
namespace {

constexpr int hydra_patience_ms = 2000;

// Tells whether anything sent on a socket has been read, without touching its data: each read by
// the peer is a new edge of "writable".
class TrafficSensor {
 public:
  explicit TrafficSensor(int socket) : edges_(epoll_create1(EPOLL_CLOEXEC)) {
    epoll_event event{EPOLLOUT | EPOLLET, {}};
    epoll_ctl(edges_.get(), EPOLL_CTL_ADD, socket, &event);
    saw_traffic();
  }

  bool saw_traffic() const {
    epoll_event event{};
    return epoll_wait(edges_.get(), &event, 1, 0) > 0;
  }

 private:
  os::Descriptor edges_;
};

// Hydra closes its end when the rank finalizes.
bool hydra_closes(int socket, int within_ms) {
  pollfd watched{socket, POLLRDHUP, 0};
  return poll(&watched, 1, within_ms) > 0;
}

// An abort would overtake what is still in the pipes.
void let_hydra_take_output() {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    int unread = 0;
    for (int ms = 0; ms < hydra_patience_ms; ++ms) {
      if (ioctl(stream, FIONREAD, &unread) != 0 || unread == 0) break;
      poll(nullptr, 0, 1);
    }
  }
}

void abort_through_hydra(int socket, const std::string& name, const os::Ending& ending) {
  const std::string what =
      ending.signal != 0
          ? fmt::format("{} was killed by {}", name, os::describe_signal(ending.signal))
          : fmt::format("{} exited with status {}", name, ending.code);
  os::write_all(STDERR_FILENO, os::format_message(what));
  let_hydra_take_output();
  os::write_all(socket, fmt::format("cmd=abort exitcode={}\n", ending.status()));
  hydra_closes(socket, hydra_patience_ms);
}

// Only Hydra knows for sure that the rank did not finalize. If so, it kills the rank's process
// group when the socket closes, and a death by a signal does end the launch.
void submit_to_hydra(int socket) {
  shutdown(socket, SHUT_WR);
  poll(nullptr, 0, hydra_patience_ms);
}

}  // namespace

int watch_for_hydra(int socket, const std::string& name, const std::function<int()>& start) {
  // Hydra and Slurm signal the rank as well as us.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);

  const TrafficSensor sensor(socket);
  const os::Ending ending = os::wait_for(start());
  const bool initialized = sensor.saw_traffic();
  // The rank may end a moment before Hydra closes.
  if (hydra_closes(socket, initialized && ending.status() == 0 ? 200 : 0)) return ending.status();
  if (ending.status() != 0) {
    abort_through_hydra(socket, name, ending);
  } else if (initialized) {
    submit_to_hydra(socket);
  }
  return ending.status();
}

}  // namespace instep::launch
