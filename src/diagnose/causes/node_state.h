// What the kernel says of this node's memory, processors and file systems.
#pragma once

#include "diagnose/causes/evidence.h"

namespace instep::diagnose {

// `kills` are those in our Slurm step's cgroup, or else in our own. All is 0 in the root group,
// whose figures say nothing about us. /proc and /sys are below `root`.
GroupMemory memory_of_group(const std::string& root = "");

// Its size is 0 if it cannot be asked.
FileSystemUse use_of_file_system(const std::string& path);

// Fills in the node's memory and CPU, and the sizes of the file systems and files that are named.
void describe_node(NodeEvidence& evidence);

}  // namespace instep::diagnose
