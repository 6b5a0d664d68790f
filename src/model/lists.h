// Operations on lists that C++20 lacks.
#pragma once

#include <algorithm>
#include <functional>
#include <string_view>
#include <vector>

namespace instep {

template <typename List, typename Item>
requires(!std::is_convertible_v<List, std::string_view>) bool contains(const List& list,
                                                                       const Item& item) {
  return std::find(std::begin(list), std::end(list), item) != std::end(list);
}

template <typename Item, typename List>
void append(std::vector<Item>& list, const List& more) {
  list.insert(list.end(), std::begin(more), std::end(more));
}

template <typename List, typename Convert>
auto map_list(const List& list, Convert convert) {
  std::vector<std::decay_t<decltype(std::invoke(convert, *std::begin(list)))>> results;
  results.reserve(std::size(list));
  for (const auto& item : list) results.push_back(std::invoke(convert, item));
  return results;
}

template <typename Item>
void sort_unique(std::vector<Item>& list) {
  std::sort(list.begin(), list.end());
  list.erase(std::unique(list.begin(), list.end()), list.end());
}

}  // namespace instep
