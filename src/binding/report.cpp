#include <set>
#include <utility>

#include "binding/node_binding.h"
#include "binding/parts.h"
#include "model/lists.h"
#include "model/text.h"

namespace instep::binding {
namespace {

// `socket 0[core 1[hwt 0-1]]: [../BB]`
std::string describe_as_openmpi4(const Topology& topology, const CpuSet& cpus) {
  std::vector<std::string> cores;
  std::string picture;
  for (const Threads& package : parts_of(topology.threads, Level::package)) {
    char separator = '[';
    for (const Threads& core : parts_of(package, Level::core)) {
      picture += std::exchange(separator, '/');
      std::vector<int> bound;
      for (int i = 0; i < std::ssize(core); ++i) {
        const bool is_bound = std::ranges::binary_search(cpus, core[i].cpu);
        if (is_bound) bound.push_back(i);
        picture += is_bound ? 'B' : '.';
      }
      if (bound.empty()) continue;
      cores.push_back(fmt::format("socket {}[core {}[hwt {}]]", core[0].part(Level::package),
                                  core[0].part(Level::core), format_ranges(bound)));
    }
    picture += ']';
  }
  return fmt::format("{}: {}", fmt::join(cores, ", "), picture);
}

// `package[0][core:L1]`
std::string describe_as_openmpi5(const Topology& topology, const CpuSet& cpus, Level level) {
  std::vector<std::string> packages;
  for (const Threads& package : parts_of(threads_among(topology.threads, cpus), Level::package)) {
    std::vector<int> numbers;
    for (const Threads& cpu : parts_of(package, level)) numbers.push_back(cpu[0].part(level));
    packages.push_back(fmt::format("package[{}][{}:L{}]", package[0].part(Level::package),
                                   level == Level::core ? "core" : "hwt", format_ranges(numbers)));
  }
  return join(packages, " ");
}

}  // namespace

std::string report_binding(const Topology& topology, const CpuSet& cpus, const Binding& binding,
                           int rank, const std::string& host, int process_id) {
  const bool version5 = binding.report == Binding::Report::openmpi5;
  std::string state = "is not bound (or bound to all available processors)";
  if (!cpus.empty() && (version5 || cpus != cpus_of(topology.threads))) {
    state = "bound to " + (version5 ? describe_as_openmpi5(topology, cpus, cpu_level(binding))
                                    : describe_as_openmpi4(topology, cpus));
  }
  return fmt::format("[{}:{:05}] {} {} {}\n", host, process_id, version5 ? "Rank" : "MCW rank",
                     rank, state);
}

std::vector<Locality> localities(const Topology& topology, const std::vector<int>& ranks,
                                 const std::vector<CpuSet>& cpus) {
  constexpr std::pair<const char*, Level> levels[] = {
      {"SK", Level::package}, {"L3", Level::l3cache}, {"L2", Level::l2cache},
      {"L1", Level::l1cache}, {"CR", Level::core},    {"HT", Level::hwthread},
      {"NM", Level::numa}};
  std::vector<Locality> found;
  std::map<int, int> in_package;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    const Threads threads = threads_among(topology.threads, cpus[i]);
    if (threads.empty()) continue;
    std::string parts;
    for (const auto& [name, level] : levels) {
      std::set<int> numbers;
      for (const Topology::Thread& thread : threads) numbers.insert(thread.part(level));
      if (numbers.contains(Topology::absent)) continue;
      parts.append(parts.empty() ? "" : ":").append(name);
      parts += format_ranges({numbers.begin(), numbers.end()});
    }
    found.push_back({ranks[i], format_ranges(cpus[i]), std::move(parts),
                     in_package[threads[0].part(Level::package)]++});
  }
  return found;
}

}  // namespace instep::binding
