#include "os/topology.h"

#include <sched.h>

#include <bit>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <set>

#include "model/limits.h"
#include "os/descriptor.h"
#include "os/files.h"
#include "os/hwloc_module.h"
#include "os/installation.h"

namespace instep::os {
namespace {

// hwloc's plugins find devices, and bring in OpenCL, X11 and libxml2 to do it. It has no switch for
// them but this variable.
class WithoutHwlocPlugins {
 public:
  WithoutHwlocPlugins() {
    if (const char* value = std::getenv(name)) saved_ = value;
    setenv(name, "", 1);
  }
  WithoutHwlocPlugins(const WithoutHwlocPlugins&) = delete;
  WithoutHwlocPlugins& operator=(const WithoutHwlocPlugins&) = delete;
  ~WithoutHwlocPlugins() { saved_ ? setenv(name, saved_->c_str(), 1) : unsetenv(name); }

 private:
  static constexpr const char* name = "HWLOC_PLUGINS_PATH";
  std::optional<std::string> saved_;
};

}  // namespace

CpuSet allowed_cpus() {
  constexpr int word_bits = sizeof(unsigned long) * CHAR_BIT;
  std::vector<unsigned long> mask(limits::cpus_per_node / word_bits + 1);
  if (sched_getaffinity(0, mask.size() * sizeof mask[0],
                        reinterpret_cast<cpu_set_t*>(mask.data())) != 0) {
    throw system_error("read this process's CPUs");
  }
  CpuSet cpus;
  for (int word = 0; word < std::ssize(mask); ++word) {
    for (unsigned long bits = mask[word]; bits != 0; bits &= bits - 1) {
      cpus.push_back(word * word_bits + std::countr_zero(bits));
    }
  }
  return cpus;
}

Topology load_topology() {
  auto* read = reinterpret_cast<decltype(&instep_read_topology)>(
      load_from_module("hwloc.so", "instep_read_topology"));
  const auto add = [](void* context, const Topology::Thread* thread) {
    static_cast<Topology*>(context)->threads.push_back(*thread);
  };
  const WithoutHwlocPlugins quickly;
  Topology topology;
  if (!read(add, &topology, &topology.is_this_node))
    throw system_error("read this node's topology with hwloc");
  return topology;
}

int count_cores(const CpuSet& cpus) {
  const std::string directory = "/sys/devices/system/cpu/";
  if (try_read_file(directory + "smt/active") == "0\n") return static_cast<int>(cpus.size());
  std::set<std::string> cores;
  for (const int cpu : cpus) {
    const std::string name = std::string("cpu").append(std::to_string(cpu));
    cores.insert(try_read_file(directory + name + "/topology/thread_siblings_list").value_or(name));
  }
  return static_cast<int>(cores.size());
}

}  // namespace instep::os
