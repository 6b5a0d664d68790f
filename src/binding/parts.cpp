#include "binding/parts.h"

#include "model/error.h"
#include "model/lists.h"
#include "model/text.h"

namespace instep::binding {

Threads threads_among(const Threads& threads, const CpuSet& cpus) {
  Threads among;
  std::copy_if(threads.begin(), threads.end(), std::back_inserter(among),
               [&](const auto& thread) { return std::ranges::binary_search(cpus, thread.cpu); });
  return among;
}

std::vector<Threads> parts_of(const Threads& threads, Level level) {
  std::vector<Threads> parts;
  for (const Topology::Thread& thread : threads) {
    if (thread.part(level) == Topology::absent) {
      throw Error("cannot place ranks by cache: this node reports " + counted_parts(0, level),
                  "map and bind by core, numa or package instead");
    }
    if (parts.empty() || parts.back()[0].part(level) != thread.part(level)) parts.emplace_back();
    parts.back().push_back(thread);
  }
  return parts;
}

CpuSet cpus_of(const Threads& threads) {
  CpuSet cpus = map_list(threads, &Topology::Thread::cpu);
  sort_unique(cpus);
  return cpus;
}

std::string counted_parts(std::size_t count, Level level) {
  constexpr std::string_view nouns[] = {"hardware thread", "core",        "L1 cache", "L2 cache",
                                        "L3 cache",        "NUMA domain", "package",  "node"};
  return counted(count, nouns[static_cast<int>(level)]);
}

Level cpu_level(const Binding& binding) {
  const auto by_thread = [](const std::optional<Parts>& parts) {
    return parts && parts->level == Level::hwthread;
  };
  return binding.hwthreads_as_cpus || by_thread(binding.bind_to) || by_thread(binding.map_by) ||
                 by_thread(binding.ranks_per_part)
             ? Level::hwthread
             : Level::core;
}

}  // namespace instep::binding
