#include "binding/visible_gpus.h"

#include "model/lists.h"
#include "model/text.h"

namespace instep::binding {
namespace {

struct Runtime {
  Gpu::Vendor vendor;
  const char* list;
  const char* order = nullptr;  // the variable that makes it count in the order of the PCI bus
  const char* order_by_bus = nullptr;
  std::string_view upper_lists;  // read by layers above it, which count within `list`
};

// Where a node has several kinds, the earlier is likelier to be there for computing.
constexpr Runtime runtimes[] = {
    {Gpu::Vendor::nvidia, "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "PCI_BUS_ID"},
    {Gpu::Vendor::amd, "ROCR_VISIBLE_DEVICES", nullptr, nullptr,
     "HIP_VISIBLE_DEVICES CUDA_VISIBLE_DEVICES GPU_DEVICE_ORDINAL"},
    {Gpu::Vendor::intel, "ZE_AFFINITY_MASK", "ZE_ENABLE_PCI_ID_DEVICE_ORDER", "1"},
};

constexpr const char* every_list[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                      "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
                                      "ZE_AFFINITY_MASK"};

// A list ends at -1. Slurm writes NoDevFiles for a job that has no GPU.
std::vector<std::string_view> entries_of(std::string_view list) {
  std::vector<std::string_view> entries;
  for (const std::string_view entry : split(list, ", \t\r")) {
    if (entry.starts_with('-') || entry == "NoDevFiles") break;
    if (!contains(entries, entry)) entries.push_back(entry);
  }
  return entries;
}

std::optional<std::size_t> position_in(std::size_t size, std::string_view entry) {
  const auto number = to_integer(entry);
  if (!number || *number >= static_cast<long long>(size)) return std::nullopt;
  return *number;
}

// A runtime numbers only the devices that it can open, which is how a cgroup renumbers them.
std::vector<Gpu> counted_by(const Runtime& runtime, const Topology& topology,
                            const Environment& environment) {
  const bool counts_cards = runtime.vendor == Gpu::Vendor::intel &&
                            lookup(environment, "ZE_FLAT_DEVICE_HIERARCHY") == "COMPOSITE";
  std::vector<Gpu> devices;
  for (const Gpu& gpu : topology.gpus) {
    if (gpu.vendor != runtime.vendor || !gpu.accessible) continue;
    if (counts_cards && !devices.empty() && devices.back().address == gpu.address) continue;
    devices.push_back(gpu);
  }
  return devices;
}

// An entry is a number, Intel's CARD.TILE, or the start of a UUID.
CpuSet cpus_near_entry(const std::vector<Gpu>& devices, std::string_view entry) {
  if (const auto position = position_in(devices.size(), entry.substr(0, entry.find('.')))) {
    return devices[*position].cpus;
  }
  const auto named =
      std::ranges::find_if(devices, [&](const Gpu& gpu) { return gpu.uuid.starts_with(entry); });
  return named == devices.end() ? CpuSet() : named->cpus;
}

// Slurm gives every variable the same value, and means it once.
void narrow_by_upper_lists(const Runtime& runtime, const Environment& environment,
                           std::vector<VisibleGpu>& gpus) {
  for (const std::string_view name : split(runtime.upper_lists, " ")) {
    const auto list = lookup(environment, name);
    if (!list || list == lookup(environment, runtime.list)) continue;
    const auto entries = entries_of(*list);
    std::vector<VisibleGpu> narrowed;
    for (const std::string_view entry : entries) {
      if (const auto position = position_in(gpus.size(), entry))
        narrowed.push_back(gpus[*position]);
    }
    if (narrowed.empty() && !entries.empty()) continue;  // Slurm's, beside a script's narrower list
    gpus = std::move(narrowed);
    return;
  }
}

VisibleGpus visible_to(const Runtime& runtime, const std::vector<Gpu>& devices,
                       const Environment& environment) {
  VisibleGpus visible{runtime.vendor};
  if (const auto list = lookup(environment, runtime.list)) {
    for (const std::string_view entry : entries_of(*list)) {
      visible.gpus.push_back({std::string(entry), cpus_near_entry(devices, entry)});
    }
  } else {
    for (const Gpu& gpu : devices) {
      visible.gpus.push_back({std::to_string(visible.gpus.size()), gpu.cpus});
    }
  }
  narrow_by_upper_lists(runtime, environment, visible.gpus);
  visible.are_all = visible.gpus.size() == devices.size();
  return visible;
}

VisibleGpus in_shortest_list(const Environment& environment) {
  std::vector<std::vector<std::string_view>> lists;
  for (const char* name : every_list) {
    if (const auto list = lookup(environment, name)) lists.push_back(entries_of(*list));
  }
  if (lists.empty()) return {};
  const auto shortest = std::ranges::min(lists, {}, [](auto& list) { return list.size(); });
  return {.gpus = map_list(shortest, [](auto entry) { return VisibleGpu{std::string(entry)}; })};
}

}  // namespace

VisibleGpus visible_gpus(const Topology& topology, const Environment& environment) {
  for (const bool needs_list : {true, false}) {
    for (const Runtime& runtime : runtimes) {
      if (needs_list && !environment.contains(runtime.list)) continue;
      const std::vector<Gpu> devices = counted_by(runtime, topology, environment);
      if (!devices.empty()) return visible_to(runtime, devices, environment);
    }
  }
  return in_shortest_list(environment);
}

void show_only(const VisibleGpus& visible, const std::vector<int>& chosen,
               Environment& environment) {
  const std::string names =
      join(map_list(chosen, [&](int gpu) { return visible.gpus[gpu].name; }), ",");
  const std::string from_zero = count_up_to(std::ssize(chosen));
  const auto replace = [&](std::string_view name, const std::string& value) {
    if (const auto found = environment.find(name); found != environment.end())
      found->second = value;
  };
  if (!visible.vendor) {
    for (const char* name : every_list) replace(name, names);
  }
  for (const Runtime& runtime : runtimes) {
    if (runtime.vendor != visible.vendor) continue;
    environment[runtime.list] = names;
    for (const std::string_view name : split(runtime.upper_lists, " ")) replace(name, from_zero);
    // Another order could turn a part of the node's GPUs into a different part.
    if (runtime.order != nullptr && visible.are_all) {
      environment.try_emplace(runtime.order, runtime.order_by_bus);
    }
  }
}

}  // namespace instep::binding
