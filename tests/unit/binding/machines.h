#pragma once

#include <random>
#include <string>
#include <vector>

#include "binding/parts.h"
#include "model/text.h"

// Nodes shaped like well-known machines.
namespace instep::binding::machines {

struct Shape {
  int cores;
  int threads_per_core;
  int cores_per_l3;
  int cores_per_domain;
  int cores_per_package;
};

// As on Linux, the kernel numbers the first thread of every core before any second one.
inline Topology shaped(const Shape& shape) {
  Topology topology;
  for (int i = 0; i < shape.cores * shape.threads_per_core; ++i) {
    const int core = i / shape.threads_per_core;
    const int domain = core / shape.cores_per_domain;
    topology.threads.push_back({core + i % shape.threads_per_core * shape.cores,
                                {i, core, core, core, core / shape.cores_per_l3, domain,
                                 core / shape.cores_per_package, 0},
                                domain});
  }
  return topology;
}

// One GPU for each entry of `near`, which is the number of the part that it hangs on.
inline Topology with_gpus(Topology topology, Gpu::Vendor vendor, Level level,
                          const std::vector<int>& near) {
  for (const int part : near) {
    const std::string number = std::to_string(topology.gpus.size());
    topology.gpus.push_back({vendor, "0000:c" + number + ":00.0", "GPU-" + number + "abc",
                             cpus_of(parts_of(topology.threads, level).at(part))});
  }
  return topology;
}

// One socket of four domains, with eight GPUs that are numbered out of order.
inline Topology frontier() {
  return with_gpus(shaped({64, 2, 8, 16, 64}), Gpu::Vendor::amd, Level::numa,
                   {3, 3, 1, 1, 0, 0, 2, 2});
}

// One socket of four domains, whose GPUs are numbered backward.
inline Topology perlmutter() {
  return with_gpus(shaped({64, 2, 8, 16, 64}), Gpu::Vendor::nvidia, Level::numa, {3, 2, 1, 0});
}

// Two sockets of four domains, of which only every other one has a GPU.
inline Topology juwels_booster() {
  return with_gpus(shaped({48, 2, 3, 6, 24}), Gpu::Vendor::nvidia, Level::numa, {3, 1, 7, 5});
}

// Two sockets with three GPUs each.
inline Topology aurora() {
  return with_gpus(shaped({104, 2, 52, 52, 52}), Gpu::Vendor::intel, Level::package,
                   {0, 0, 0, 1, 1, 1});
}

// Two sockets with four threads to a core, and an L3 cache for each pair of cores.
inline Topology summit() {
  return with_gpus(shaped({44, 4, 2, 22, 22}), Gpu::Vendor::nvidia, Level::package,
                   {0, 0, 0, 1, 1, 1});
}

// Two sockets, each with one L3 cache over two domains. Both GPUs are on the second.
inline Topology lopsided_xeon() {
  return with_gpus(shaped({16, 1, 8, 4, 8}), Gpu::Vendor::nvidia, Level::package, {1, 1});
}

// Four fast cores of two threads, then eight small ones of one.
inline Topology hybrid_desktop() {
  Topology topology;
  for (int cpu = 0; cpu < 16; ++cpu) {
    const int core = cpu < 8 ? cpu / 2 : cpu - 4;
    topology.threads.push_back({cpu, {cpu, core, core, cpu < 8 ? core : 2 + cpu / 4, 0, 0, 0, 0}});
  }
  return with_gpus(topology, Gpu::Vendor::nvidia, Level::node, {0});
}

inline std::vector<Topology> all() {
  return {frontier(), perlmutter(),    juwels_booster(), aurora(),
          summit(),   lopsided_xeon(), hybrid_desktop()};
}

// What a job may have of a node: all of it, or some of its cores, perhaps with one thread of each.
inline Threads some_of(const Topology& topology, std::mt19937& random) {
  const unsigned one_in = 1 + random() % 4;
  const bool one_thread = random() % 4 == 0;
  Threads pool;
  for (const Threads& core : parts_of(topology.threads, Level::core)) {
    if (!pool.empty() && random() % one_in != 0) continue;
    pool.insert(pool.end(), core.begin(), one_thread ? core.begin() + 1 : core.end());
  }
  return pool;
}

// The logical numbers of the parts that each set touches: "0-3 4-7".
inline std::string touched(const Topology& topology, const std::vector<CpuSet>& sets,
                           Level level = Level::core) {
  std::string text;
  for (const CpuSet& cpus : sets) {
    std::vector<int> numbers;
    for (const Threads& part : parts_of(threads_among(topology.threads, cpus), level)) {
      numbers.push_back(part[0].part(level));
    }
    text.append(text.empty() ? "" : " ").append(numbers.empty() ? "-" : format_ranges(numbers));
  }
  return text;
}

}  // namespace instep::binding::machines
