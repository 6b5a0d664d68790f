#include "os/liveness_fifo.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

namespace instep::os {

Descriptor hold_liveness_fifo(const std::string& path) {
  if (mkfifo(path.c_str(), S_IRUSR | S_IWUSR) != 0) return {};
  return Descriptor(open(path.c_str(), O_RDWR | O_CLOEXEC));
}

Descriptor watch_liveness_fifo(const std::string& path) {
  Descriptor fifo(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  char byte = 0;
  // With no writer, a read finds the end of the stream.
  if (!fifo || (read(fifo.get(), &byte, 1) < 0 && errno == EAGAIN)) return fifo;
  fifo.close();
  errno = 0;
  return {};
}

bool wait_for_liveness_fifos(const std::vector<Descriptor>& watched,
                             std::optional<std::chrono::steady_clock::time_point> deadline) {
  using std::chrono::milliseconds;
  std::vector<pollfd> polled;
  polled.reserve(watched.size());
  for (const Descriptor& fifo : watched) polled.push_back({fifo.get(), POLLIN, 0});
  for (;;) {
    int timeout = -1;
    if (deadline) {
      const auto left =
          std::chrono::ceil<milliseconds>(*deadline - std::chrono::steady_clock::now());
      timeout = static_cast<int>(std::clamp<milliseconds::rep>(left.count(), 0, INT_MAX));
    }
    const int ready = poll(polled.data(), polled.size(), timeout);
    if (ready > 0 || (ready < 0 && errno != EINTR)) return true;
    if (ready == 0 && timeout == 0) return false;
  }
}

}  // namespace instep::os
