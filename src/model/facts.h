#pragma once

#include "model/allocation.h"
#include "model/launch_spec.h"
#include "model/request.h"
#include "model/settings.h"
#include "model/topology.h"

namespace instep {

// The host that instep was called on.
struct Machine {
  std::string name;                            // Slurm's name for it, if it is a node
  std::vector<std::string> addresses;          // its other names, where a host list needs them
  std::map<std::string, std::string> aliases;  // in host lists, and the job's node that each names
  int cpus = 1;                                // hardware threads that this process may use
  int cores = 1;
  int parts_per_node = 1;  // sockets or the like, where the launch puts so many ranks on each
  std::string directory;   // the caller's
  std::string helper;      // the rank helper's path
  std::string agent;
  // In a job: what a new step would cut the ranks off from, as a reason; empty: nothing.
  std::string wrapping;
  bool has_own_mounts = false;

  // Only for --explain.
  std::optional<Topology> topology;
  std::string topology_file;  // empty: the topology is this host's
  CpuSet allowed;             // the CPUs in it that this process may use
};

// Everything that a plan depends on.
struct Facts {
  Request request;
  Settings settings;
  MpiLibrary library;
  std::optional<std::string> vendor_launcher;
  std::optional<Allocation> job;
  SlurmSite slurm;
  Machine machine;
  Environment environment;
  std::vector<std::string> invocation;  // of a dry run: the command that would launch instead
  CallerState caller;
  Claims claims;  // of the job's other launches
};

}  // namespace instep
