#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace instep {

// The whole of `text` as a decimal number.
std::optional<long long> to_integer(std::string_view text);

// The pieces between any of `separators`, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// What follows a path's last slash.
inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// Whether `word` is one of the words of `list`, which spaces separate.
bool is_among(std::string_view word, std::string_view list);

// The text with each control character that a terminal would act on as \xNN. Lines and tabs stay.
std::string printable(std::string_view text);

// A word, or a command, as a POSIX shell would need it typed. Control characters go in $'...'.
std::string quote(std::string_view word);
std::string quote(const std::vector<std::string>& words);

// "1 rank", "2 ranks".
std::string counted(long long count, std::string_view noun);

// Ascending numbers as "0-3,8".
std::string format_ranges(const std::vector<int>& numbers);

}  // namespace instep
