#pragma once

#include "model/topology.h"

namespace instep::hardware {

// Finding GPUs takes a walk over the PCI bus.
enum class Devices { none, gpus };

// The whole node, whatever part of it this process may use. It loads the hwloc module, and follows
// HWLOC_SYNTHETIC and HWLOC_XMLFILE as hwloc does.
Topology load_topology(Devices devices = Devices::none);

// This node with its devices, as lstopo would write it. False if that cannot be done.
bool write_topology_file(const std::string& path);

// Another node with its GPUs, from the XML that lstopo writes.
Topology read_topology_file(const std::string& path);

// The number of cores that `cpus` touch. It does not need hwloc.
int count_cores(const CpuSet& cpus);

// From the GPUs on this node's PCI bus to the devices that their runtimes will count: in that
// order, a tile or a partition as one of its own, and marked if this process cannot open them. No
// device is opened, since that may take seconds. /proc, /sys and /dev are below `root`.
std::vector<Gpu> ask_gpu_drivers(const std::vector<Gpu>& on_bus, const std::string& root = "");

}  // namespace instep::hardware
