#include <fmt/core.h>

#include <numeric>

#include "binding/parts.h"
#include "model/error.h"
#include "model/lists.h"

namespace instep::binding {
namespace {

// `count` of `parts` from `first` on, wrapping round.
Threads run_of_parts(const std::vector<Threads>& parts, std::size_t first, std::size_t count) {
  Threads run;
  for (std::size_t i = 0; i < std::min(count, parts.size()); ++i) {
    append(run, parts[(first + i) % parts.size()]);
  }
  return run;
}

// A place that the mapping visits, and the parts that a rank there can be bound to.
struct Stop {
  std::vector<Threads> parts;
  std::size_t used = 0;
  bool spent() const { return used >= parts.size(); }
};

}  // namespace

std::vector<CpuSet> bind_as_hydra(const Threads& threads, Parts bind_to, Parts map_by, int ranks) {
  const std::vector<Threads> targets = parts_of(threads, bind_to.level);
  const std::vector<Threads> places = parts_of(threads, map_by.level);
  const std::size_t width = bind_to.count;
  const std::size_t stride = map_by.count;
  if (width > targets.size()) {
    throw Error(fmt::format("cannot bind each rank to {}: the launch has {} on this node",
                            counted_parts(width, bind_to.level),
                            counted_parts(targets.size(), bind_to.level)),
                "bind to fewer, or ask for more CPUs");
  }

  std::vector<CpuSet> bound;
  if (targets.size() <= places.size()) {
    for (std::size_t rank = 0; std::ssize(bound) < ranks; ++rank) {
      const int start = places[rank * stride % places.size()][0].part(bind_to.level);
      const auto first = std::ranges::find_if(
          targets, [&](const Threads& target) { return target[0].part(bind_to.level) == start; });
      bound.push_back(cpus_of(run_of_parts(targets, first - targets.begin(), width)));
    }
    return bound;
  }

  // Ranks that come back to a place take its next parts. A place with none left is passed over
  // while another has some, which matters where a job has more of one package than of the other.
  std::vector<Stop> stops(places.size() / std::gcd(places.size(), stride));
  for (std::size_t i = 0; i < stops.size(); ++i) {
    stops[i].parts = parts_of(run_of_parts(places, i * stride, stride), bind_to.level);
  }
  for (std::size_t turn = 0; std::ssize(bound) < ranks; ++turn) {
    if (std::ranges::all_of(stops, &Stop::spent)) {
      for (Stop& stop : stops) stop.used %= stop.parts.size();
    }
    Stop& stop = stops[turn % stops.size()];
    if (stop.spent()) continue;
    bound.push_back(cpus_of(run_of_parts(stop.parts, stop.used, width)));
    stop.used += width;
  }
  return bound;
}

}  // namespace instep::binding
