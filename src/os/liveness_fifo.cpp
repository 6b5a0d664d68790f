// Makes, opens and polls the FIFOs.
#include "os/liveness_fifo.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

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
                             std::chrono::milliseconds patience) {
  std::vector<pollfd> polled;
  polled.reserve(watched.size());
  for (const Descriptor& fifo : watched) polled.push_back({fifo.get(), POLLIN, 0});
  return poll(polled.data(), polled.size(), static_cast<int>(patience.count())) > 0;
}

}  // namespace instep::os
