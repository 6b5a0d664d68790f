#pragma once

#include "model/topology.h"

// What lib/instep/hwloc.so exports. No exception may leave it, since it has a C++ runtime of its
// own.
extern "C" {

// This node's, with its devices, as XML. False if hwloc fails, or was told to describe another.
[[gnu::visibility("default")]] bool instep_write_topology(const char* path);

// `xml` describes another node; null means this one. False with errno set if hwloc fails.
[[gnu::visibility("default")]] bool instep_read_topology(const char* xml, bool with_gpus,
                                                         instep::Topology& node);
}
