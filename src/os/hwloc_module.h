#pragma once

#include "model/topology.h"

// What lib/instep/hwloc.so exports. Only plain data crosses, since the program that loads it has a
// C++ runtime of its own.
extern "C" {

struct FoundGpu {
  instep::Gpu::Vendor vendor;
  const char* address;
  const char* uuid;
  int number;  // its runtime's, if the topology records it; else -1
  const int* cpus;
  int cpu_count;
};

struct TopologyReading {
  const char* xml;  // the text of another node's topology; null: this node
  void* context;
  void (*add_thread)(void* context, const instep::Topology::Thread* thread);  // in logical order
  void (*add_gpu)(void* context, const FoundGpu* gpu);  // once for each tile; null: seek none
  bool is_this_node;                                    // set by the reading
};

// This node's, with its devices, as XML. False if hwloc fails, or was told to describe another.
[[gnu::visibility("default")]] bool instep_write_topology(const char* path);

// False with errno set if hwloc fails.
[[gnu::visibility("default")]] bool instep_read_topology(TopologyReading* reading);
}
