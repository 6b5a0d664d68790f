#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace instep {

// The whole of `text` as a decimal number.
std::optional<long long> to_integer(std::string_view text);

// The same, or `otherwise` if it is not one.
inline int to_int(std::string_view text, int otherwise = 0) {
  return static_cast<int>(to_integer(text).value_or(otherwise));
}

// In any letter case. None if it is no word for yes or no.
std::optional<bool> to_bool(std::string_view text);

constexpr std::string_view blanks = " \t\v\f\r\n";

template <typename Part>
bool contains(std::string_view text, const Part& part) {
  return text.find(part) != std::string_view::npos;
}

template <typename List>
std::string join(const List& list, std::string_view separator) {
  return fmt::format("{}", fmt::join(list, separator));
}

// The pieces between any of `separators`, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// What follows a path's last slash.
inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// What comes before it.
inline std::string directory_of(const std::string& path) {
  return path.empty() || contains(path, '/') ? path.substr(0, path.rfind('/')) : ".";
}

// Whether `text` begins with one of the words of `list`, which spaces separate.
bool starts_with_any(std::string_view text, std::string_view list);

// Whether `word` is one of the words of `list`, which spaces separate.
bool is_among(std::string_view word, std::string_view list);

// The text with each control character that a terminal would act on as \xNN. Lines and tabs stay.
std::string printable(std::string_view text);

// The same for all of them, so that the text stays on one line.
std::string on_one_line(std::string_view text);

// A word, or a command, as a POSIX shell would need it typed. Control characters go in $'...'.
std::string quote(std::string_view word);
std::string quote(const std::vector<std::string>& words);

// "1 rank", "2 ranks".
std::string counted(long long count, std::string_view noun);

// The numbers in "0-3,8", as Slurm writes it. Empty if it is malformed or huge.
std::vector<int> expand_ranges(std::string_view ranges);

// "0,1,2" for 3.
std::string count_up_to(long long count);

// Ascending numbers as "0-3,8".
std::string format_ranges(const std::vector<int>& numbers);

// "1.5 GiB"
std::string bytes_text(long long bytes);

std::string lower(std::string_view text);

std::string_view trim(std::string_view text);

}  // namespace instep
