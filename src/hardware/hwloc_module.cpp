// The module that reads a topology with hwloc, so that other launches need not load it.
#include "hardware/hwloc_module.h"

#include <hwloc.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

using namespace instep;

// By Level.
constexpr hwloc_obj_type_t types[] = {HWLOC_OBJ_PU,      HWLOC_OBJ_CORE,    HWLOC_OBJ_L1CACHE,
                                      HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_NUMANODE,
                                      HWLOC_OBJ_PACKAGE, HWLOC_OBJ_MACHINE};

// The whole node, and nothing that placement does not use.
constexpr unsigned long flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED
#if HWLOC_API_VERSION >= 0x00020800
                                | HWLOC_TOPOLOGY_FLAG_NO_DISTANCES |
                                HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS | HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS
#endif
    ;

hwloc_topology_t new_topology() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return nullptr;
  // This backend moves the caller to every CPU in turn, to learn what sysfs has already said.
  hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  return topology;
}

// Of several memories at one place, such as DRAM and HBM, hwloc lists the ordinary one first.
hwloc_obj_t nearest_memory(hwloc_obj_t object) {
  while (object->memory_arity == 0 && object->parent != nullptr) object = object->parent;
  while (object->memory_first_child != nullptr) object = object->memory_first_child;
  return object;
}

hwloc_obj_t part_holding(hwloc_topology_t topology, hwloc_obj_t thread, Level level) {
  if (level == Level::hwthread) return thread;
  if (level == Level::numa) return nearest_memory(thread);
  auto* part = hwloc_get_ancestor_obj_by_type(topology, types[static_cast<int>(level)], thread);
  if (part == nullptr && level == Level::core) return thread;
  if (part == nullptr && level == Level::package) return hwloc_get_root_obj(topology);
  return part;
}

void list_threads(hwloc_topology_t topology, Topology& node) {
  constexpr int levels = std::size(types);
  hwloc_obj_t last[levels] = {};
  int counts[levels] = {};
  for (hwloc_obj_t unit = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0); unit != nullptr;
       unit = unit->next_cousin) {
    Topology::Thread& thread = node.threads.emplace_back();
    thread.cpu = static_cast<int>(unit->os_index);
    thread.numa_node = static_cast<int>(nearest_memory(unit)->os_index);
    for (int level = 0; level < levels; ++level) {
      hwloc_obj_t part = part_holding(topology, unit, static_cast<Level>(level));
      if (part != nullptr && part != last[level]) ++counts[level];
      last[level] = part;
      thread.parts[level] = part == nullptr ? Topology::absent : counts[level] - 1;
    }
  }
}

std::optional<Gpu::Vendor> gpu_vendor(const hwloc_obj_attr_u::hwloc_pcidev_attr_s& device) {
  constexpr int display = 0x03;
  constexpr int accelerator = 0x12;
  const int kind = device.class_id >> 8;
  if (device.vendor_id == 0x10de && kind == display) return Gpu::Vendor::nvidia;
  if (device.vendor_id == 0x1002 && (kind == display || kind == accelerator)) {
    return Gpu::Vendor::amd;
  }
  // On the first bus is a processor's own graphics.
  if (device.vendor_id == 0x8086 && kind == display && device.bus != 0) return Gpu::Vendor::intel;
  return std::nullopt;
}

using FoundGpus = std::multimap<std::pair<int, std::string>, Gpu>;  // by number, else by address

// An lstopo that was built with a vendor's library has recorded what the runtime calls the device.
void report_gpu(hwloc_topology_t topology, hwloc_obj_t device, Gpu::Vendor vendor,
                FoundGpus& found) {
  int number = -1;
  int tiles = 1;
  std::string uuid;
  for (hwloc_obj_t child = device->io_first_child; child != nullptr; child = child->next_sibling) {
    const std::string_view name = child->name != nullptr ? child->name : "";
    for (const std::string_view stem : {"nvml", "rsmi", "ze"}) {
      if (!name.starts_with(stem)) continue;
      number = static_cast<int>(std::strtol(child->name + stem.size(), nullptr, 10));
      tiles = std::max(tiles, static_cast<int>(child->io_arity));
    }
    if (const char* id = hwloc_obj_get_info_by_name(child, "NVIDIAUUID")) uuid = id;
    if (const char* id = hwloc_obj_get_info_by_name(child, "AMDUUID")) uuid.assign("GPU-") += id;
  }
  std::vector<int> cpus;
  hwloc_const_cpuset_t near = hwloc_get_non_io_ancestor_obj(topology, device)->cpuset;
  for (int cpu = hwloc_bitmap_first(near); cpu >= 0; cpu = hwloc_bitmap_next(near, cpu)) {
    cpus.push_back(cpu);
  }
  const auto& pci = device->attr->pcidev;
  char address[32];
  std::snprintf(address, sizeof address, "%04x:%02x:%02x.%x", pci.domain, pci.bus, pci.dev,
                pci.func);
  for (; tiles > 0; --tiles) found.insert({{number, address}, {vendor, address, uuid, cpus}});
}

void list_gpus(hwloc_topology_t topology, Topology& node) {
  FoundGpus found;
  for (hwloc_obj_t device = hwloc_get_next_pcidev(topology, nullptr); device != nullptr;
       device = device->next_cousin) {
    if (const auto vendor = gpu_vendor(device->attr->pcidev))
      report_gpu(topology, device, *vendor, found);
  }
  for (auto& [order, gpu] : found) node.gpus.push_back(std::move(gpu));
}

}  // namespace

bool instep_write_topology(const char* path) {
  hwloc_topology_t topology = new_topology();
  if (topology == nullptr) return false;
  hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_ALL);
  const bool written = hwloc_topology_load(topology) == 0 &&
                       hwloc_topology_is_thissystem(topology) != 0 &&
                       hwloc_topology_export_xml(topology, path, 0) == 0;
  hwloc_topology_destroy(topology);
  return written;
}

bool instep_read_topology(const char* xml, bool with_gpus, instep::Topology& node) {
  hwloc_topology_t topology = new_topology();
  if (topology == nullptr) return false;
  hwloc_topology_set_flags(topology, flags);
  if (with_gpus) hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  const bool loaded =
      (xml == nullptr ||
       hwloc_topology_set_xmlbuffer(topology, xml, static_cast<int>(std::strlen(xml)) + 1) == 0) &&
      hwloc_topology_load(topology) == 0;
  if (loaded) {
    list_threads(topology, node);
    list_gpus(topology, node);
    node.is_this_node = hwloc_topology_is_thissystem(topology) != 0;
  }
  hwloc_topology_destroy(topology);
  return loaded;
}
