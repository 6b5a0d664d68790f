#include "hardware/topology.h"

#include <boost/core/noncopyable.hpp>
#include <cstdlib>
#include <set>

#include "hardware/hwloc_module.h"
#include "model/text.h"
#include "os/descriptor.h"
#include "os/files.h"
#include "os/installation.h"

namespace instep::hardware {
namespace {

// hwloc's plugins find devices, and bring in OpenCL, X11 and libxml2 to do it. It has no switch for
// them but this variable.
class WithoutHwlocPlugins : boost::noncopyable {
 public:
  WithoutHwlocPlugins() {
    if (const char* value = std::getenv(name)) saved_ = value;
    setenv(name, "", 1);
  }
  ~WithoutHwlocPlugins() { saved_ ? setenv(name, saved_->c_str(), 1) : unsetenv(name); }

 private:
  static constexpr const char* name = "HWLOC_PLUGINS_PATH";
  std::optional<std::string> saved_;
};

std::optional<Topology> read_with_hwloc(const char* xml, Devices devices) {
  auto* read = reinterpret_cast<decltype(&instep_read_topology)>(
      os::load_from_module("hwloc.so", "instep_read_topology"));
  const WithoutHwlocPlugins quickly;
  Topology topology;
  return read(xml, devices == Devices::gpus, topology) ? std::optional(topology) : std::nullopt;
}

}  // namespace

Topology load_topology(Devices devices) {
  std::optional<Topology> topology = read_with_hwloc(nullptr, devices);
  if (!topology) throw os::system_error("read this node's topology with hwloc");
  if (devices == Devices::gpus && topology->is_this_node) {
    topology->gpus = ask_gpu_drivers(topology->gpus);
  }
  return *topology;
}

bool write_topology_file(const std::string& path) {
  auto* write = reinterpret_cast<decltype(&instep_write_topology)>(
      os::load_from_module("hwloc.so", "instep_write_topology"));
  const WithoutHwlocPlugins quickly;
  return write(path.c_str());
}

Topology read_topology_file(const std::string& path) {
  const std::string advice = "write one on the node with: lstopo --of xml FILE";
  std::optional<std::string> xml = os::read_file(path);
  if (!xml) throw Error("there is no topology " + quote(path), advice);
  // hwloc's own parser takes neither a byte order mark, nor blank lines at the top, nor CRLF.
  xml->erase(0, xml->find('<'));
  std::erase(*xml, '\r');
  std::optional<Topology> topology = read_with_hwloc(xml->c_str(), Devices::gpus);
  if (!topology) throw Error(quote(path) + " is not a topology that hwloc can read", advice);
  topology->is_this_node = false;
  return *topology;
}

int count_cores(const CpuSet& cpus) {
  const std::string directory = "/sys/devices/system/cpu/";
  if (os::try_read_file(directory + "smt/active") == "0\n") return static_cast<int>(cpus.size());
  std::set<std::string> cores;
  for (const int cpu : cpus) {
    const std::string name = fmt::format("cpu{}", cpu);
    cores.insert(
        os::try_read_file(directory + name + "/topology/thread_siblings_list").value_or(name));
  }
  return static_cast<int>(cores.size());
}

}  // namespace instep::hardware
