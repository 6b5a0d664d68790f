// Reads /sys/class/infiniband and /proc/net, so that no library of the fabric's is loaded.
#include "hardware/fabric.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "model/text.h"
#include "os/files.h"

namespace instep::hardware {
namespace {

constexpr const char* adapters = "/sys/class/infiniband/";

// The text after the number in a line such as "4: ACTIVE", or else the whole line.
std::string sysfs_word(const std::string& path) {
  const std::string line = os::text_of_file(path);
  const auto parts = split(line, ":\n");
  return parts.empty() ? "" : std::string(parts.back().substr(parts.back().starts_with(' ')));
}

std::string kind_of(const std::string& adapter, const std::string& link_layer) {
  if (adapter.starts_with("hfi1") || adapter.starts_with("opa")) return "Omni-Path";
  if (link_layer == "InfiniBand") return link_layer;
  if (link_layer != "Ethernet") return "RDMA";
  return sysfs_word(adapters + adapter + "/node_type") == "RNIC" ? "iWARP" : "RoCE";
}

// An IPv6 socket shows an IPv4 address behind a prefix.
std::string address_in(std::string_view endpoint) {
  constexpr std::string_view mapped = "0000000000000000FFFF0000";
  if (endpoint.starts_with(mapped)) endpoint.remove_prefix(mapped.size());
  return std::string(endpoint.substr(0, endpoint.find(':')));
}

}  // namespace

FabricPorts fabric_ports() {
  FabricPorts ports;
  for (const std::string& adapter : os::list_directory(adapters)) {
    for (const std::string& number : os::list_directory(adapters + adapter + "/ports")) {
      FabricPort& port = ports.emplace_back(FabricPort{adapter + ":" + number});
      const std::string folder = fmt::format("{}{}/ports/{}", adapters, adapter, number);
      port.kind = kind_of(adapter, sysfs_word(folder + "/link_layer"));
      port.state = sysfs_word(folder + "/state");
      const std::string rate = sysfs_word(folder + "/rate");
      port.megabits = static_cast<int>(std::strtod(rate.c_str(), nullptr) * 1000);
    }
  }
  // Only so that its traffic is not taken for TCP: its state is not where a verbs port's is.
  for (const std::string& adapter : os::list_directory("/sys/class/cxi"))
    ports.push_back({adapter, "Slingshot", "ACTIVE"});
  std::ranges::sort(ports, {}, &FabricPort::name);
  return ports;
}

bool is_fabric_device(std::string_view path) {
  return starts_with_any(path, "/dev/infiniband/uverbs /dev/hfi1 /dev/ipath /dev/cxi");
}

NodeDevices node_devices(const std::string& root) {
  const std::vector<std::string> classes = os::list_directory(root + "/sys/class");
  const std::vector<std::string> files = os::list_directory(root + "/dev");
  if (classes.empty() || files.empty()) return {};
  const auto has = [&](std::string_view class_names, std::string_view file_starts) {
    const auto is_used_class = [&](const std::string& name) {
      return is_among(name, class_names) &&
             !os::list_directory(root + "/sys/class/" + name).empty();
    };
    return std::ranges::any_of(classes, is_used_class) ||
           std::ranges::any_of(files,
                               [&](auto& name) { return starts_with_any(name, file_starts); });
  };
  // A card that only drives a console, as a server's does, has no node for rendering.
  const bool renders =
      std::ranges::any_of(os::list_directory(root + "/dev/dri"),
                          [](const std::string& name) { return name.starts_with("renderD"); });
  return {has("infiniband cxi", "infiniband hfi1 ipath cxi kgni bxi"),
          renders || has("accel kfd", "nvidia kfd dxg accel neuron"), has("", "xpmem knem")};
}

std::string fabric_device_trouble() {
  std::string trouble = "there is no /dev/infiniband/uverbs*";
  for (const std::string folder : {"/dev/infiniband/", "/dev/"}) {
    for (const std::string& name : os::list_directory(folder)) {
      const std::string path = folder + name;
      if (!is_fabric_device(path)) continue;
      if (access(path.c_str(), R_OK | W_OK) == 0) return {};
      const char* cause = std::strerror(errno);
      trouble = path + ": " + cause;
    }
  }
  return trouble;
}

std::set<std::pair<std::string, std::string>> tcp_links_among(
    const std::set<std::string>& open_files) {
  std::set<std::pair<std::string, std::string>> links;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    const std::string text = os::text_of_file(table);
    for (const std::string_view line : split(text, "\n")) {
      enum { own = 1, peer = 2, state = 3, inode = 9 };
      const auto fields = split(line, " ");
      const bool is_established = fields.size() > inode && fields[state] == "01";
      if (is_established && address_in(fields[own]) != address_in(fields[peer]) &&
          open_files.contains("socket:[" + std::string(fields[inode]) + "]")) {
        links.emplace(address_in(fields[own]), address_in(fields[peer]));
      }
    }
  }
  return links;
}

}  // namespace instep::hardware
