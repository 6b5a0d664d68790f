// What the kernel says of this node's ports to a fast network, and of its TCP connections.
#pragma once

#include <set>
#include <string_view>

#include "model/network.h"

namespace instep::hardware {

// In the order of their names.
FabricPorts fabric_ports();

// Why this user cannot open any of the ports' devices; empty if one can be opened.
std::string fabric_device_trouble();

bool is_fabric_device(std::string_view path);

// /sys and /dev are below `root`.
NodeDevices node_devices(const std::string& root = "");

// The pairs of addresses that these sockets join, for those that lead to another address than their
// own. `open_files` are as open_files_of() gives them. The addresses are only fit to be compared.
std::set<std::pair<std::string, std::string>> tcp_links_among(
    const std::set<std::string>& open_files);

}  // namespace instep::hardware
