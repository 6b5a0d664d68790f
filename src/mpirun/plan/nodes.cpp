#include "model/error.h"
#include "mpirun/plan/hosts.h"
#include "mpirun/plan/stages.h"

namespace instep::plan {
namespace {

int checked_rank_count(long long count) {
  if (count <= limits::ranks) return static_cast<int>(count);
  throw Error(fmt::format("{} are past the limit of {}", counted(count, "rank"), limits::ranks));
}

void number_in_blocks(const std::vector<Slots>& room, const std::vector<int>& counts,
                      Layout& layout) {
  for (std::size_t i = 0; i < room.size(); ++i) layout.append(room[i].node, counts[i]);
}

void repeat_round(const Layout& round, int times, Layout& layout) {
  if (round.runs().size() == 1) {
    Layout::Run run = round.runs().front();
    run.rounds *= times;
    layout.append(run);
    return;
  }
  for (int i = 0; i < times; ++i) {
    for (const Layout::Run& run : round.runs()) layout.append(run);
  }
}

void number_in_turn(const std::vector<Slots>& room, const std::vector<int>& counts,
                    Layout& layout) {
  std::vector<int> levels = counts;
  std::ranges::sort(levels);
  int done = 0;
  for (const int level : levels) {
    if (level == done) continue;
    Layout round;
    for (std::size_t i = 0; i < room.size(); ++i)
      round.append(room[i].node, counts[i] > done ? 1 : 0);
    repeat_round(round, level - done, layout);
    done = level;
  }
}

// The ranks of `layout` from `first` on.
void copy_ranks(const Layout& layout, int first, int count, Layout& into) {
  layout.for_each_block([&](int node, int start, int ranks) {
    into.append(node, std::max(std::min(start + ranks, first + count) - std::max(start, first), 0));
  });
}

class Mapper {
 public:
  explicit Mapper(const Facts& facts)
      : facts_(facts), mapping_(facts.request.mapping), hosts_(facts) {
    if (const auto& parts = facts.request.binding.ranks_per_part; parts && !mapping_.per_node) {
      mapping_.per_node = checked_rank_count(1LL * parts->count * facts.machine.parts_per_node);
    }
  }

  Placement place(const std::vector<int>& room) {
    const Request& request = facts_.request;
    Placement placement;
    placement.per_node = mapping_.per_node.has_value();
    placement.names_hosts = !request.hosts.entries.empty() || mapping_.skip_launch_node;
    std::vector<Slots> shared_room = room_in(request.hosts);
    const std::vector<Slots> listed = shared_room;
    const std::vector<Layout> own = map_programs_with_own_hosts(shared_room, placement);
    count_programs_on_shared_hosts(shared_room, placement.counts);
    checked_rank_count(sum_of(placement.counts));

    int shared_count = 0;
    for (std::size_t i = 0; i < own.size(); ++i)
      shared_count += own[i].size() == 0 ? placement.counts[i] : 0;
    for (Slots& slots : shared_room) slots.count = room.empty() ? slots.count : room[slots.node];
    const Layout shared = map(shared_room, shared_count, wraps(request.hosts));
    if (shared_count == sum_of(placement.counts)) {
      placement.layout = shared;
    } else {
      for (int i = 0, taken = 0; i < static_cast<int>(own.size()); ++i) {
        for (const Layout::Run& run : own[i].runs()) placement.layout.append(run);
        if (own[i].size() > 0) continue;
        copy_ranks(shared, taken, placement.counts[i], placement.layout);
        taken += placement.counts[i];
      }
    }
    describe_nodes(shared_room, placement);
    // Hydra goes on dealing spawned ranks by the list and the counts that it was given.
    for (PlannedNode& node : placement.nodes) node.spawn_slots = speaks_hydra() ? 0 : node.slots;
    for (const Slots& slots : speaks_hydra() ? listed : std::vector<Slots>()) {
      int& total = placement.nodes[slots.node].spawn_slots;
      total = std::min(total + slots.count, limits::ranks_per_node);
    }
    return placement;
  }

 private:
  bool speaks_hydra() const { return !is_open_mpi(facts_.request.dialect); }

  bool wraps(const HostList& list) const {
    if (mapping_.per_node) return mapping_.per_node_wraps;
    return list.entries.empty() ? speaks_hydra() : list.wraps;
  }

  std::vector<Slots> room_in(const HostList& list) {
    std::vector<Slots> room = hosts_.resolve(list);
    if (!mapping_.per_node) return room;
    // A count for each node is for each node, however often the list names it.
    std::vector<bool> seen(hosts_.nodes().size());
    std::erase_if(room, [&](const Slots& slots) {
      const bool repeated = seen[slots.node];
      seen[slots.node] = true;
      return repeated;
    });
    for (Slots& slots : room) slots.count = *mapping_.per_node;
    return room;
  }

  std::vector<Layout> map_programs_with_own_hosts(const std::vector<Slots>& shared_room,
                                                  Placement& placement) {
    const std::vector<Segment>& segments = facts_.request.segments;
    std::vector<Layout> layouts(segments.size());
    for (std::size_t i = 0; i < segments.size(); ++i) {
      const Segment& segment = segments[i];
      const bool has_hosts = !segment.hosts.entries.empty();
      placement.names_hosts |= has_hosts;
      if (has_hosts || (!segment.count && mapping_.per_node)) {
        const std::vector<Slots> room = has_hosts ? room_in(segment.hosts) : shared_room;
        const int count = segment.count ? *segment.count
                                        : checked_rank_count(sum_of(map_list(room, &Slots::count)));
        layouts[i] = map(room, count, wraps(segment.hosts));
        if (has_hosts) append(own_room_, room);
      }
      placement.counts.push_back(segment.count.value_or(layouts[i].size()));
    }
    return layouts;
  }

  // A program with no count gets the slots that the others leave.
  void count_programs_on_shared_hosts(const std::vector<Slots>& room,
                                      std::vector<int>& counts) const {
    const auto uncounted = std::ranges::count(counts, 0);
    long long left = sum_of(map_list(room, &Slots::count)) - sum_of(counts);
    if (!facts_.job && facts_.request.hosts.entries.empty() &&
        facts_.request.dialect == Dialect::hydra) {
      left = 1;
    } else if (uncounted > 1) {
      throw Error(fmt::format("{} of the {} programs have no count", uncounted, counts.size()),
                  "give each one its own, as in -np 2 a : -np 6 b");
    }
    if (uncounted > 0) std::ranges::replace(counts, 0, checked_rank_count(std::max(left, 1LL)));
  }

  // How many more ranks each entry's node has CPUs for. A node's spare CPUs go to its first entry.
  std::vector<int> spare_cpus(const std::vector<Slots>& room,
                              const std::vector<int>& counts) const {
    const int width = facts_.request.binding.cpus_per_rank.value_or(1);
    auto spare = map_list(hosts_.nodes(), [&](auto& node) { return node.cpus / width; });
    for (std::size_t i = 0; i < room.size(); ++i) spare[room[i].node] -= counts[i];
    return map_list(room, [&](const Slots& slots) { return std::exchange(spare[slots.node], 0); });
  }

  // More ranks than slots: first to spare CPUs, then evenly, and never past a host's max_slots.
  std::vector<int> overfill(const std::vector<Slots>& room, int count) const {
    std::vector<int> counts = map_list(room, &Slots::count);
    const auto add = [&](const std::vector<int>& more) {
      std::transform(counts.begin(), counts.end(), more.begin(), counts.begin(), std::plus{});
    };
    const auto left = [&] { return count - static_cast<int>(sum_of(counts)); };
    const auto allowed = [&](std::vector<int> more) {
      for (std::size_t i = 0; i < room.size(); ++i) {
        more[i] = std::max(std::min(more[i], room[i].most.value_or(count) - counts[i]), 0);
      }
      return more;
    };
    const std::vector<int> spare = allowed(spare_cpus(room, counts));
    add(share_in_proportion(static_cast<int>(std::min<long long>(left(), sum_of(spare))), spare));
    const std::vector<int> most = allowed(std::vector<int>(room.size(), count));
    if (sum_of(most) < left()) {
      throw Error(fmt::format("{} do not fit the hosts, whose max_slots allow {}",
                              counted(count, "rank"), sum_of(counts) + sum_of(most)),
                  "raise max_slots, or start fewer ranks");
    }
    add(deal_in_turn(left(), most));
    return counts;
  }

  // Starting again at the top of the list, unless that would crowd one node while another has CPUs.
  std::optional<Layout> wrap_round(const std::vector<Slots>& room, int count) const {
    const std::vector<int> slots = map_list(room, &Slots::count);
    const auto total = static_cast<int>(sum_of(slots));
    const std::vector<int> last_round = fill_in_order(count % total, slots);
    std::vector<int> counts = last_round;
    for (std::size_t i = 0; i < room.size(); ++i) counts[i] += slots[i] * (count / total);
    const std::vector<int> spare = spare_cpus(room, counts);
    const bool is_our_list = !mapping_.per_node && facts_.request.hosts.entries.empty();
    if (is_our_list && sum_of(spare) >= 0 && *std::ranges::min_element(spare) < 0) {
      return std::nullopt;
    }
    Layout round;
    number_in_blocks(room, slots, round);
    Layout layout;
    repeat_round(round, count / total, layout);
    number_in_blocks(room, last_round, layout);
    return layout;
  }

  void check_may_pass_slots(const std::vector<Slots>& room, int count, bool wrapping) const {
    const long long total = sum_of(map_list(room, &Slots::count));
    if (mapping_.per_node && !wrapping) {
      throw Error(fmt::format("{} do not fit on {} at {} each", counted(count, "rank"),
                              counted(room.size(), "node"), *mapping_.per_node),
                  fmt::format("start at most {}, or raise the count for each node", total));
    }
    if (!mapping_.oversubscribe.value_or(true)) {
      throw Error(fmt::format("{} do not fit the {} of the hosts", counted(count, "rank"),
                              counted(total, "slot")),
                  "start fewer ranks, or drop the option that forbids oversubscription");
    }
  }

  Layout map(const std::vector<Slots>& room, int count, bool wrapping) const {
    const std::vector<int> slots = map_list(room, &Slots::count);
    const bool fills = mapping_.order == Mapping::Order::fill;
    const bool in_turn = mapping_.numbering == Mapping::Numbering::as_mapped
                             ? mapping_.order == Mapping::Order::by_node
                             : mapping_.numbering == Mapping::Numbering::by_node;
    std::vector<int> counts;
    if (count <= sum_of(slots)) {
      counts = fills ? fill_in_order(count, slots) : deal_in_turn(count, slots);
    } else {
      check_may_pass_slots(room, count, wrapping);
      if (wrapping && fills && !in_turn && sum_of(slots) > 0) {
        if (auto layout = wrap_round(room, count)) return *layout;
      }
      counts = overfill(room, count);
    }
    Layout layout;
    (in_turn ? number_in_turn : number_in_blocks)(room, counts, layout);
    return layout;
  }

  void describe_nodes(const std::vector<Slots>& shared_room, Placement& placement) const {
    placement.nodes = hosts_.nodes();
    // Outside a job, the hosts' slots are whatever the user's lists say.
    if (!facts_.job && placement.names_hosts) {
      for (PlannedNode& node : placement.nodes) node.slots = 0;
      const bool uses_shared = own_room_.empty() || !facts_.request.hosts.entries.empty();
      for (const Slots& slots : uses_shared ? shared_room : own_room_) {
        int& total = placement.nodes[slots.node].slots;
        total = std::min(total + slots.count, limits::ranks_per_node);
      }
    }
    const std::vector<int> counts = placement.layout.counts();
    for (std::size_t i = 0; i < counts.size(); ++i) {
      PlannedNode& node = placement.nodes[i];
      node.ranks = counts[i];
      if (node.ranks > limits::ranks_per_node) {
        throw Error(fmt::format("{} on {} are past the limit of {} for one node",
                                counted(node.ranks, "rank"), node.name, limits::ranks_per_node));
      }
    }
  }

  const Facts& facts_;
  Mapping mapping_;
  Hosts hosts_;
  std::vector<Slots> own_room_;
};

}  // namespace

std::optional<std::size_t> index_of_caller(const Facts& facts) {
  for (std::size_t i = 0; facts.job && i < facts.job->nodes.size(); ++i) {
    if (facts.job->nodes[i].name == facts.machine.name) return i;
  }
  return std::nullopt;
}

Placement place_ranks(const Facts& facts, const std::vector<int>& room) {
  return Mapper(facts).place(room);
}

}  // namespace instep::plan
