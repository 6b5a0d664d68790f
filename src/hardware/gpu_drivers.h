#pragma once

#include "model/topology.h"

namespace instep::hardware {

// From the GPUs on this node's PCI bus to the devices that their runtimes will count: in that
// order, a tile or a partition as one of its own, and marked if this process cannot open them. No
// device is opened, since that may take seconds. /proc, /sys and /dev are below `root`.
std::vector<Gpu> ask_gpu_drivers(const std::vector<Gpu>& on_bus, const std::string& root = "");

}  // namespace instep::hardware
