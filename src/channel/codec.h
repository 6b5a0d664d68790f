// The one encoding between instep's processes. A struct is its fields in order, a number is a
// varint, and a string or a container has its length first. Both ends are the same release.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <variant>

#include "model/error.h"
#include "model/fields.h"
#include "model/layout.h"

namespace instep::channel {

class Malformed : public Error {
 public:
  Malformed() : Error("got a malformed message from another part of instep") {}
};

class Writer {
 public:
  explicit Writer(std::string& bytes) : bytes_(bytes) {}

  template <typename... T>
  void each(const T&... values) {
    (put(values), ...);
  }

 private:
  void put_number(std::int64_t number);
  void put(std::string_view text);
  void put(const std::string& text) { put(std::string_view(text)); }
  void put(const Layout& layout) { put(layout.runs()); }

  template <typename T>
  void put(const T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      put_number(static_cast<std::int64_t>(value));
    } else if constexpr (requires { value.begin(); }) {
      put(value.size());
      for (const auto& item : value) put(item);
    } else {
      for_each_field(value, [this](const auto& field) { this->put(field); });
    }
  }

  template <typename First, typename Second>
  void put(const std::pair<First, Second>& pair) {
    each(pair.first, pair.second);
  }

  template <typename T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }

  template <typename... T>
  void put(const std::variant<T...>& value) {
    put(value.index());
    std::visit([this](const auto& held) { this->put(held); }, value);
  }

  std::string& bytes_;
};

// Throws Malformed. A std::string_view that it reads points into the bytes.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  template <typename... T>
  void each(T&... values) {
    (take(values), ...);
  }

  bool at_end() const { return rest_.empty(); }

 private:
  std::int64_t take_number();
  std::size_t take_length();
  void take(std::string_view& text);
  void take(std::string& text);
  void take(Layout& layout);

  template <typename T>
  void take(T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      const std::int64_t number = take_number();
      value = static_cast<T>(number);
      if (static_cast<std::int64_t>(value) != number) throw Malformed();
    } else {
      for_each_field(value, [this](auto& field) { this->take(field); });
    }
  }

  template <typename T>
  void take(std::vector<T>& items) {
    items.clear();
    for (std::size_t left = take_length(); left > 0; --left) take(items.emplace_back());
  }

  template <typename T, std::size_t size>
  void take(std::array<T, size>& items) {
    if (take_length() != size) throw Malformed();
    for (T& item : items) take(item);
  }

  template <typename Key, typename Value, typename Order>
  void take(std::map<Key, Value, Order>& items) {
    items.clear();
    for (std::size_t left = take_length(); left > 0; --left) {
      std::pair<Key, Value> item;
      take(item);
      items.insert(items.end(), std::move(item));
    }
  }

  template <typename First, typename Second>
  void take(std::pair<First, Second>& pair) {
    each(pair.first, pair.second);
  }

  template <typename T>
  void take(std::optional<T>& value) {
    bool is_given = false;
    take(is_given);
    value.reset();
    if (is_given) take(*(value = T{}));
  }

  template <typename... T>
  void take(std::variant<T...>& value) {
    const std::int64_t index = take_number();
    std::int64_t position = 0;
    if (!((position++ == index && (take(std::get<T>(value = T{})), true)) || ...))
      throw Malformed();
  }

  std::string_view rest_;
};

template <typename T>
std::string encode(const T& value) {
  std::string bytes;
  Writer(bytes).each(value);
  return bytes;
}

template <typename T>
T decode(std::string_view bytes) {
  Reader reader(bytes);
  T value{};
  reader.each(value);
  if (!reader.at_end()) throw Malformed();
  return value;
}

}  // namespace instep::channel
