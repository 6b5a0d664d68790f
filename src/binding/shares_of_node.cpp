#include "binding/shares_of_node.h"

#include <span>

#include "model/lists.h"

namespace instep::binding {
namespace {

// What a rank should not straddle, worst first. They need not nest: one L3 cache may serve several
// NUMA domains.
constexpr std::array borders = {Level::package, Level::numa, Level::l3cache, Level::core};

// What is handed out whole: a core, or a hardware thread.
struct Piece {
  Threads threads;
  int worth;  // toward a rank's width
};

using Pieces = std::span<const Piece>;

// Whether one of the first `depth` borders lies between the two.
bool lie_apart(const Piece& a, const Piece& b, std::size_t depth) {
  return std::any_of(borders.begin(), borders.begin() + depth, [&](Level level) {
    return a.threads[0].part(level) != b.threads[0].part(level);
  });
}

std::vector<Pieces> cut_at_borders(Pieces pieces, std::size_t depth) {
  std::vector<Pieces> cells;
  for (std::size_t start = 0, end = 1; end <= pieces.size(); ++end) {
    if (end < pieces.size() && !lie_apart(pieces[start], pieces[end], depth)) continue;
    cells.push_back(pieces.subspan(start, end - start));
    start = end;
  }
  return cells;
}

class Dealer {
 public:
  explicit Dealer(int width) : width_(width) {}

  // How many ranks fit without crossing any of the first `depth` borders.
  int room(Pieces pieces, std::size_t depth = 0) const {
    int ranks = 0;
    for (Pieces cell : cut_at_borders(pieces, depth)) {
      for (std::size_t size = 0; (size = first_share(cell).size()) > 0; ++ranks) {
        cell = cell.subspan(size);
      }
    }
    return ranks;
  }

  // `pieces` have room for `ranks`, and none of the first `depth` borders divides them.
  void deal(Pieces pieces, int ranks, std::size_t depth, std::vector<CpuSet>& shares) const {
    std::size_t respected = borders.size();
    while (respected > depth && room(pieces, respected) < ranks) --respected;
    if (respected == depth) return deal_in_a_row(pieces, ranks, shares);

    const std::vector<Pieces> cells = cut_at_borders(pieces, depth + 1);
    const std::vector<int> counts = spread(cells, ranks, respected);
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (counts[i] > 0) deal(cells[i], counts[i], depth + 1, shares);
    }
  }

 private:
  // Empty if there are too few.
  Pieces first_share(Pieces pieces) const {
    int worth = 0;
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      if ((worth += pieces[i].worth) >= width_) return pieces.first(i + 1);
    }
    return {};
  }

  // Each rank in turn goes to the cell that is least crowded for its size.
  std::vector<int> spread(const std::vector<Pieces>& cells, int ranks, std::size_t depth) const {
    std::vector<int> counts(cells.size());
    auto rooms = map_list(cells, [&](const Pieces cell) { return room(cell, depth); });
    for (; ranks > 0; --ranks) {
      std::size_t best = cells.size();
      for (std::size_t i = 0; i < cells.size(); ++i) {
        if (counts[i] == rooms[i]) continue;
        if (best == cells.size() ||
            counts[i] * cells[best].size() < counts[best] * cells[i].size()) {
          best = i;
        }
      }
      ++counts[best];
    }
    return counts;
  }

  // For each border, how often the share that begins at `start` crosses it. To begin in the core
  // of the rank before counts as a crossing.
  std::array<std::size_t, borders.size()> crossings(Pieces pieces, std::size_t start) const {
    std::array<std::size_t, borders.size()> crossed{};
    for (std::size_t i = 0; i < borders.size(); ++i) {
      crossed[i] = cut_at_borders(first_share(pieces.subspan(start)), i + 1).size();
    }
    if (start > 0 && !lie_apart(pieces[start - 1], pieces[start], borders.size())) ++crossed.back();
    return crossed;
  }

  // One after another. What is left over is spent on moving ranks up to the next border.
  void deal_in_a_row(Pieces pieces, int ranks, std::vector<CpuSet>& shares) const {
    for (std::size_t next = 0; ranks > 0; --ranks) {
      std::size_t start = next;
      for (std::size_t depth = borders.size(); depth > 0; --depth) {
        const std::size_t border = next + cut_at_borders(pieces.subspan(next), depth)[0].size();
        if (room(pieces.subspan(border)) < ranks) break;
        if (crossings(pieces, border) < crossings(pieces, start)) start = border;
      }
      const Pieces share = first_share(pieces.subspan(start));
      Threads own;
      for (const Piece& piece : share) {
        append(own, piece.threads);
      }
      shares.push_back(cpus_of(own));
      next = start + share.size();
    }
  }

  int width_;
};

}  // namespace

std::vector<CpuSet> share_out(const Threads& pool, int ranks, int threads_each) {
  if (ranks <= 0) return {};
  for (const Level level : {Level::core, Level::hwthread}) {
    std::vector<Piece> pieces;
    for (const Threads& part : parts_of(pool, level)) {
      pieces.push_back({part, threads_each > 0 ? static_cast<int>(part.size()) : 1});
    }
    const int width = threads_each > 0 ? threads_each : static_cast<int>(pieces.size()) / ranks;
    const Dealer dealer(width);
    if (width == 0 || dealer.room(pieces) < ranks) continue;
    std::vector<CpuSet> shares;
    dealer.deal(pieces, ranks, 0, shares);
    return shares;
  }
  return std::vector<CpuSet>(ranks);
}

}  // namespace instep::binding
