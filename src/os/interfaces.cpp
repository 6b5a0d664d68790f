// It asks this host's kernel, and sends nothing.
#include "os/interfaces.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "model/text.h"
#include "os/descriptor.h"
#include "os/fabric.h"
#include "os/files.h"

namespace instep::os {
namespace {

std::string about_interface(const std::string& name, const char* file) {
  return try_read_file("/sys/class/net/" + name + "/" + file).value_or("");
}

// Neither hardware nor built on anything: a veth, a tap or a dummy.
bool is_bare(const std::string& name) {
  const auto entries = list_directory("/sys/class/net/" + name);
  const auto is_link = [](const std::string& entry) {
    return entry == "device" || entry.starts_with("lower_");
  };
  return !entries.empty() && std::ranges::none_of(entries, is_link) &&
         about_interface(name, "uevent").find("DEVTYPE=") == std::string::npos;
}

std::string why_dead_end(const std::string& name, unsigned flags, const std::string& address) {
  if (about_interface(name, "uevent").find("DEVTYPE=bridge") != std::string::npos &&
      std::ranges::all_of(list_directory("/sys/class/net/" + name + "/brif"), is_bare)) {
    return "a bridge with no port that leaves the node";
  }
  constexpr unsigned of_dummy = IFF_NOARP | IFF_BROADCAST;
  if ((flags & of_dummy) == of_dummy && is_bare(name)) return "a dummy, with no link";
  return address.starts_with("169.254.") ? "a local link, as to a management controller" : "";
}

std::string numeric_host(const sockaddr* address) {
  char text[NI_MAXHOST] = "";
  getnameinfo(address, address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6),
              text, sizeof text, nullptr, 0, NI_NUMERICHOST);
  return text;
}

// Our own addresses on the routes to `host`. To connect a datagram socket only chooses the route.
std::vector<std::string> sources_toward(const std::string& host) {
  std::vector<std::string> sources;
  const addrinfo hints{.ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), "9", &hints, &found) != 0) return sources;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    const Descriptor probe(socket(each->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sockaddr_storage own{};
    auto* generic = reinterpret_cast<sockaddr*>(&own);
    socklen_t size = sizeof own;
    if (connect(probe.get(), each->ai_addr, each->ai_addrlen) == 0 &&
        getsockname(probe.get(), generic, &size) == 0) {
      sources.push_back(numeric_host(generic));
    }
  }
  freeaddrinfo(found);
  return sources;
}

}  // namespace

HostNetwork survey_network(const std::vector<std::string>& peers,
                           const std::vector<std::string>& files) {
  HostNetwork network;
  std::vector<NetworkInterface>& all = network.interfaces;
  std::map<std::string, std::size_t> by_address;
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return {};
  for (const ifaddrs* each = list; each != nullptr; each = each->ifa_next) {
    const int family = each->ifa_addr != nullptr ? each->ifa_addr->sa_family : AF_UNSPEC;
    if ((family != AF_INET && family != AF_INET6) ||
        (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) {
      continue;
    }
    const std::string name(split(each->ifa_name, ":").at(0));  // without an alias's label
    const std::string address = numeric_host(each->ifa_addr);
    if (address.starts_with("fe80:")) continue;
    const std::size_t index = std::ranges::find(all, name, &NetworkInterface::name) - all.begin();
    std::string why = why_dead_end(name, each->ifa_flags, address);
    if (index == all.size()) all.push_back({name, address, why});
    if (why.empty()) all[index].dead_end.clear();
    by_address[address] = index;
  }
  freeifaddrs(list);
  const auto is_open = [](const NetworkInterface& each) { return each.dead_end.empty(); };
  if (std::ranges::all_of(all, is_open)) return {};

  for (const std::string& peer : peers) {
    for (const std::string& source : sources_toward(peer)) {
      if (!by_address.contains(source)) continue;
      all[by_address[source]].reaches_peer = true;
      all[by_address[source]].dead_end.clear();
    }
  }
  // Without a known way to the peers, any of them may be it.
  if (std::ranges::none_of(all, &NetworkInterface::reaches_peer)) return {};
  for (NetworkInterface& each : all)
    each.megabits = static_cast<int>(
        std::max(std::strtol(about_interface(each.name, "speed").c_str(), nullptr, 10), 0L));
  for (const FabricPort& port : fabric_ports()) network.rdma_ports.push_back(port.name);
  for (const std::string& path : files) {
    const std::string text = try_read_file(path).value_or("");
    for (const std::string_view line : split(text, "\n")) {
      const auto words = split(line.substr(0, line.find('#')), "= \t\r\xef\xbb\xbf");
      if (words.size() > 1) network.settings.emplace_back(words[0]);
    }
  }
  return network;
}

}  // namespace instep::os
