#include "os/hwloc_module.h"

#include <hwloc.h>

namespace {

using instep::Level;
using instep::Topology;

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

void list_threads(hwloc_topology_t topology, ThreadSink* sink, void* context) {
  constexpr int levels = std::size(types);
  hwloc_obj_t last[levels] = {};
  int counts[levels] = {};
  for (hwloc_obj_t unit = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0); unit != nullptr;
       unit = unit->next_cousin) {
    Topology::Thread thread;
    thread.cpu = static_cast<int>(unit->os_index);
    thread.numa_node = static_cast<int>(nearest_memory(unit)->os_index);
    for (int level = 0; level < levels; ++level) {
      hwloc_obj_t part = part_holding(topology, unit, static_cast<Level>(level));
      if (part != nullptr && part != last[level]) ++counts[level];
      last[level] = part;
      thread.parts[level] = part == nullptr ? Topology::absent : counts[level] - 1;
    }
    sink(context, &thread);
  }
}

}  // namespace

bool instep_read_topology(ThreadSink* sink, void* context, bool* is_this_node) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return false;
  hwloc_topology_set_flags(topology, flags);
  // This backend moves the caller to every CPU in turn, to learn what sysfs has already said.
  hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  const bool loaded = hwloc_topology_load(topology) == 0;
  if (loaded) list_threads(topology, sink, context);
  *is_this_node = loaded && hwloc_topology_is_thissystem(topology) != 0;
  hwloc_topology_destroy(topology);
  return loaded;
}
