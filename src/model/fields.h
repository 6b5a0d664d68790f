// Visits the fields of a plain struct in their order. The channel and --report files both use it.
#pragma once

#include <boost/preprocessor/repetition/enum_params.hpp>
#include <boost/preprocessor/repetition/repeat_from_to.hpp>
#include <type_traits>

namespace instep {

struct AnyField {
  template <typename T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

template <typename T, typename... Fields>
constexpr int count_fields() {
  if constexpr (requires { T{Fields{}..., AnyField{}}; }) {
    return count_fields<T, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define INSTEP_WITH_FIELDS(z, count, unused)                                    \
  template <typename T, typename Visit>                                         \
  void with_fields(T& value, Visit visit, std::integral_constant<int, count>) { \
    auto& [BOOST_PP_ENUM_PARAMS(count, field)] = value;                         \
    visit(BOOST_PP_ENUM_PARAMS(count, field));                                  \
  }
// NOLINTEND(bugprone-macro-parentheses)
BOOST_PP_REPEAT_FROM_TO(1, 41, INSTEP_WITH_FIELDS, )
#undef INSTEP_WITH_FIELDS

template <typename T, typename Visit>
void for_each_field(T& value, Visit visit) {
  if constexpr (!std::is_empty_v<T>) {
    with_fields(
        value, [&](auto&... fields) { (visit(fields), ...); },
        std::integral_constant<int, count_fields<std::remove_const_t<T>>()>{});
  }
}

}  // namespace instep
