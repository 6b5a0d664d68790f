#include "model/network.h"

#include <fmt/format.h>

#include <algorithm>

namespace instep {

const FabricPort* active_port(const FabricPorts& ports) {
  const auto found = std::ranges::find_if(ports, &FabricPort::is_active);
  return found == ports.end() ? nullptr : &*found;
}

std::string describe_port(const FabricPort& port) {
  const std::string name = port.kind + " port " + port.name;
  return port.is_active() && port.megabits > 0
             ? fmt::format("{} runs at {:g} Gb/s", name, port.megabits / 1000.0)
             : name + " is " + port.state;
}

std::vector<OddPort> odd_ports(const std::map<std::string, FabricPorts>& by_node) {
  const auto speed = [](const FabricPort& port) { return port.is_active() ? port.megabits : -1; };
  std::map<std::string, std::vector<int>> speeds;
  for (const auto& [node, ports] : by_node) {
    for (const FabricPort& port : ports) speeds[port.name].push_back(speed(port));
  }
  for (auto& [name, all] : speeds) std::ranges::sort(all);
  std::vector<OddPort> odd;
  for (const auto& [node, ports] : by_node) {
    for (const FabricPort& port : ports) {
      const std::vector<int>& all = speeds[port.name];
      const int usual = all[all.size() / 2];
      if (speed(port) >= usual || speed(port) == 0) continue;
      odd.push_back({node, port,
                     describe_port(port) + ", and on other nodes it " +
                         (port.is_active() ? fmt::format("runs at {:g} Gb/s", usual / 1000.0)
                                           : "is active")});
    }
  }
  return odd;
}

}  // namespace instep
