// This host's addresses and clock, and this process's limits.
#include "os/host.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>

#include "model/limits.h"
#include "model/text.h"
#include "os/descriptor.h"

namespace instep::os {
namespace {

rlimit raise_to_hard(int resource) {
  rlimit before{};
  getrlimit(resource, &before);
  const rlimit raised{before.rlim_max, before.rlim_max};
  setrlimit(resource, &raised);
  return before;
}

}  // namespace

std::vector<std::string> host_addresses() {
  std::vector<std::string> addresses;
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) return addresses;
  for (const ifaddrs* entry = interfaces; entry != nullptr; entry = entry->ifa_next) {
    char text[NI_MAXHOST];
    if (entry->ifa_addr != nullptr && getnameinfo(entry->ifa_addr, sizeof(sockaddr_in6), text,
                                                  sizeof text, nullptr, 0, NI_NUMERICHOST) == 0) {
      addresses.emplace_back(text);
    }
  }
  freeifaddrs(interfaces);
  return addresses;
}

std::optional<unsigned long long> raise_locked_memory_limit() {
  const rlim_t hard = raise_to_hard(RLIMIT_MEMLOCK).rlim_max;
  if (hard == RLIM_INFINITY) return std::nullopt;
  return hard;
}

unsigned long long raise_open_file_limit() {
  static const rlim_t at_first = raise_to_hard(RLIMIT_NOFILE).rlim_cur;
  return at_first;
}

long long microseconds_now() {
  using std::chrono::microseconds;
  return std::chrono::duration_cast<microseconds>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

}  // namespace instep::os
