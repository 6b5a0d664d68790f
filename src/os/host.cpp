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
#include "os/files.h"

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

Environment current_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto equals = text.find('=');
    if (equals != std::string_view::npos)
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

std::string current_directory(const Environment& environment) {
  std::error_code failure;
  const std::string spelt(lookup(environment, "PWD").value_or(""));
  if (spelt.starts_with('/') && std::filesystem::equivalent(spelt, ".", failure)) return spelt;
  std::string path = std::filesystem::current_path(failure);
  if (failure)
    throw Error("cannot find the current directory: " + failure.message(),
                "change to one that exists");
  return path;
}

std::string host_name() {
  char name[limits::host_name_bytes + 1] = {};
  gethostname(name, limits::host_name_bytes);
  return name;
}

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

void set_open_file_limit(unsigned long long soft) noexcept {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = soft;
  setrlimit(RLIMIT_NOFILE, &limit);
}

bool has_rdma_device() { return !list_directory("/sys/class/infiniband").empty(); }

long long out_of_memory_kills() {
  constexpr std::string_view key = "\noom_kill ";
  const std::string counters = try_read_file("/proc/vmstat").value_or("");
  const auto at = counters.find(key);
  if (at == std::string::npos) return 0;
  const auto start = at + key.size();
  return to_integer(counters.substr(start, counters.find('\n', start) - start)).value_or(0);
}

long long microseconds_now() {
  using std::chrono::microseconds;
  return std::chrono::duration_cast<microseconds>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

}  // namespace instep::os
