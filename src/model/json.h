// What the JSON plan and the JSON reports have in common.
#pragma once

#include <nlohmann/json.hpp>

namespace instep {

using Json = nlohmann::ordered_json;

template <typename Value>
Json or_null(const Value& value) {
  return value == Value() ? Json() : Json(value);
}

template <typename Item, typename Convert>
Json json_list(const std::vector<Item>& items, Convert convert) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

inline std::string json_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace instep
