#include "binding/locality.h"

#include <map>
#include <set>

#include "binding/binding_parts.h"
#include "model/text.h"

namespace instep::binding {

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
