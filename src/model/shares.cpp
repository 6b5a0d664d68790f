#include "model/shares.h"

#include <algorithm>
#include <numeric>

namespace instep {

long long sum_of(const std::vector<int>& counts) {
  return std::accumulate(counts.begin(), counts.end(), 0LL);
}

std::vector<int> deal_in_turn(int total, const std::vector<int>& room) {
  if (room.empty()) return {};
  std::vector<int> counts = room;
  const auto places = static_cast<long long>(room.size());
  if (const long long excess = total - sum_of(room); excess >= 0) {
    for (long long i = 0; i < places; ++i) {
      counts[i] += static_cast<int>(excess / places) + (i < excess % places ? 1 : 0);
    }
    return counts;
  }
  const auto deal = [&](int rounds) {
    std::transform(room.begin(), room.end(), counts.begin(),
                   [&](int most) { return std::min(most, rounds); });
    return sum_of(counts);
  };
  int whole_rounds = 0;
  for (int step = 1 << 29; step > 0; step /= 2) {
    if (step <= total && deal(whole_rounds + step) <= total) whole_rounds += step;
  }
  long long left = total - deal(whole_rounds);
  for (std::size_t i = 0; left > 0; ++i) {
    if (room[i] == counts[i]) continue;
    ++counts[i];
    --left;
  }
  return counts;
}

std::vector<int> fill_in_order(int total, const std::vector<int>& room) {
  std::vector<int> counts;
  counts.reserve(room.size());
  for (const int most : room) {
    counts.push_back(std::min(most, total));
    total -= counts.back();
  }
  return counts;
}

std::vector<int> share_in_proportion(int total, const std::vector<int>& room) {
  const long long all = sum_of(room);
  if (all == 0) return deal_in_turn(total, room);
  std::vector<int> counts;
  std::vector<int> rounded_down;
  for (const int most : room) {
    const long long scaled = static_cast<long long>(total) * most;
    counts.push_back(static_cast<int>(scaled / all));
    rounded_down.push_back(scaled % all != 0 ? 1 : 0);
  }
  const auto rest = fill_in_order(total - static_cast<int>(sum_of(counts)), rounded_down);
  std::transform(counts.begin(), counts.end(), rest.begin(), counts.begin(), std::plus{});
  return counts;
}

}  // namespace instep
