#pragma once

#include <vector>

namespace instep {

long long sum_of(const std::vector<int>& counts);

// Each of these shares `total` things among places that have `room`, and returns what each gets.

// One to each place in turn while it has room; what is left over goes to all in turn.
std::vector<int> deal_in_turn(int total, const std::vector<int>& room);

// Each place is filled before the next. What is left over is not given out.
std::vector<int> fill_in_order(int total, const std::vector<int>& room);

// In proportion to their room, which they pass only if `total` is more than all of it.
std::vector<int> share_in_proportion(int total, const std::vector<int>& room);

}  // namespace instep
