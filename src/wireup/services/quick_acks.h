#pragma once

// In MPI_Finalize a PMIx client sends several small messages that get no reply, and TCP holds each
// back until the last has been acknowledged, which the kernel delays by 40 ms. This has the kernel
// tell us of each message that reaches libpmix's sockets, so that we can ask it to acknowledge.

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <csignal>

#include "model/text.h"
#include "os/files.h"
#include "os/signals.h"
#include "os/tcp_link.h"

namespace instep::wireup {

class QuickAcks {
 public:
  explicit QuickAcks(os::EventLoop& loop)
      : arrivals_(loop, {os::signal_for_input()}, [](const os::Signal& signal) {
          os::set_option(signal.descriptor, IPPROTO_TCP, TCP_QUICKACK, 1);
        }) {}

  // Call it when a client has connected.
  static void watch_new_sockets() {
    for (const std::string& name : os::list_directory("/proc/self/fd")) {
      const int descriptor = static_cast<int>(to_integer(name).value_or(-1));
      sockaddr_in peer{};
      socklen_t length = sizeof peer;
      const int flags = fcntl(descriptor, F_GETFL);
      if ((flags & O_ASYNC) != 0 ||
          getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &length) != 0 ||
          peer.sin_family != AF_INET || peer.sin_addr.s_addr != htonl(INADDR_LOOPBACK))
        continue;
      fcntl(descriptor, F_SETOWN, getpid());
      fcntl(descriptor, F_SETSIG, os::signal_for_input());
      fcntl(descriptor, F_SETFL, flags | O_ASYNC);
    }
  }

 private:
  os::SignalWatch arrivals_;
};

}  // namespace instep::wireup
