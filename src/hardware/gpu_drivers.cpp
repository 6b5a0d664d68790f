// Reads what NVIDIA's, AMD's and Intel's drivers show in /proc and /sys.
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "hardware/topology.h"
#include "model/text.h"
#include "os/files.h"

namespace instep::hardware {
namespace {

// The word after `key`, on the line that begins with it.
std::string_view word_after(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, "\n")) {
    if (!line.starts_with(key)) continue;
    const auto words = split(line.substr(key.size()), " \t");
    if (!words.empty()) return words[0];
  }
  return {};
}

// The kernel asks the device cgroup here, as it does at an open.
bool may_open(const std::string& device) { return access(device.c_str(), R_OK | W_OK) == 0; }

std::vector<std::string> numbered_entries(const std::string& directory, std::string_view stem) {
  std::vector<std::string> names = os::list_directory(directory);
  std::erase_if(names, [&](std::string_view name) {
    return !name.starts_with(stem) || !to_integer(name.substr(stem.size()));
  });
  return names;
}

void add_nvidia_device(Gpu gpu, const std::string& root, std::vector<Gpu>& devices) {
  const auto facts =
      os::try_read_file(root + "/proc/driver/nvidia/gpus/" + gpu.address + "/information");
  if (!facts) return;
  gpu.uuid = word_after(*facts, "GPU UUID:");
  // Until the driver's first use there may be no device files at all.
  gpu.accessible =
      access((root + "/dev/nvidiactl").c_str(), F_OK) != 0 ||
      may_open(fmt::format("{}/dev/nvidia{}", root, word_after(*facts, "Device Minor:")));
  devices.push_back(std::move(gpu));
}

void add_intel_tiles(Gpu gpu, const std::string& root, std::vector<Gpu>& devices) {
  const std::string device = root + "/sys/bus/pci/devices/" + gpu.address;
  const auto renderers = numbered_entries(device + "/drm", "renderD");
  if (renderers.empty()) return;
  gpu.accessible = may_open(root + "/dev/dri/" + renderers[0]);
  // The xe driver lists the tiles in one place, and i915 in another.
  std::size_t tiles = numbered_entries(device, "tile").size();
  for (const std::string& card : numbered_entries(device + "/drm", "card")) {
    tiles += numbered_entries(fmt::format("{}/drm/{}/gt", device, card), "gt").size();
  }
  devices.insert(devices.end(), std::max<std::size_t>(tiles, 1), gpu);
}

// ROCm counts in the order of the kernel's compute nodes, which need not be that of the bus.
void add_amd_devices(const std::vector<Gpu>& on_bus, const std::string& root,
                     std::vector<Gpu>& devices) {
  const std::string directory = root + "/sys/class/kfd/kfd/topology/nodes";
  const std::size_t nodes = os::list_directory(directory).size();
  for (std::size_t node = 0; node < nodes; ++node) {
    // That of a GPU which the cgroup hides cannot be read.
    const std::string facts = os::text_of_file(fmt::format("{}/{}/properties", directory, node));
    const auto number = [&](std::string_view key) {
      const std::string_view word = word_after(facts, key);
      unsigned long long value = 0;
      std::from_chars(word.data(), word.data() + word.size(), value);
      return value;
    };
    if (number("simd_count ") == 0) continue;
    // The last three bits tell the partitions of one GPU apart.
    const auto location = number("location_id ");
    const std::string slot =
        fmt::format("{:04x}:{:02x}:{:02x}.", number("domain "), location >> 8, location >> 3 & 31);
    const auto found =
        std::ranges::find_if(on_bus, [&](const Gpu& gpu) { return gpu.address.starts_with(slot); });
    devices.push_back(
        {Gpu::Vendor::amd, slot + "0", fmt::format("GPU-{:016x}", number("unique_id ")),
         found == on_bus.end() ? CpuSet() : found->cpus,
         may_open(fmt::format("{}/dev/dri/renderD{}", root, number("drm_render_minor ")))});
  }
}

}  // namespace

std::vector<Gpu> ask_gpu_drivers(const std::vector<Gpu>& on_bus, const std::string& root) {
  std::vector<Gpu> cards = on_bus;
  std::ranges::sort(cards, {}, &Gpu::address);
  const auto same_card = [](const Gpu& a, const Gpu& b) { return a.address == b.address; };
  cards.erase(std::unique(cards.begin(), cards.end(), same_card), cards.end());
  std::vector<Gpu> devices;
  for (const Gpu& gpu : cards) {
    if (gpu.vendor == Gpu::Vendor::nvidia) add_nvidia_device(gpu, root, devices);
    if (gpu.vendor == Gpu::Vendor::intel) add_intel_tiles(gpu, root, devices);
  }
  add_amd_devices(cards, root, devices);
  return devices;
}

}  // namespace instep::hardware
