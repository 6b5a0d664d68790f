#pragma once

#include "model/topology.h"

// What lib/instep/hwloc.so exports. Only plain data crosses, since the program that loads it has a
// C++ runtime of its own.
extern "C" {

using ThreadSink = void(void* context, const instep::Topology::Thread* thread);

// Passes each hardware thread to `sink` in logical order. False with errno set if hwloc fails.
[[gnu::visibility("default")]] bool instep_read_topology(ThreadSink* sink, void* context,
                                                         bool* is_this_node);
}
