#include "model/text.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace instep {
namespace {

// ASCII's, and the second byte of one of Unicode's, U+0080 to U+009F.
bool is_control(std::string_view text, std::size_t at) {
  const auto byte = static_cast<unsigned char>(text[at]);
  return byte < ' ' || byte == 0x7f ||
         (byte >= 0x80 && byte < 0xa0 && at > 0 && text[at - 1] == '\xc2');
}

bool is_in_control(std::string_view text, std::size_t at) {
  return is_control(text, at) ||
         (text[at] == '\xc2' && at + 1 < text.size() &&
          static_cast<unsigned char>(text[at + 1]) >= 0x80 && is_control(text, at + 1));
}

std::string escape_of(unsigned char byte) {
  constexpr std::string_view digits = "0123456789abcdef";
  return {'\\', 'x', digits[byte >> 4], digits[byte & 15]};
}

std::string quote_with_escapes(std::string_view word) {
  std::string quoted = "$'";
  for (std::size_t at = 0; at < word.size(); ++at) {
    if (word[at] == '\'' || word[at] == '\\') quoted += '\\';
    quoted += is_in_control(word, at) ? escape_of(word[at]) : std::string(1, word[at]);
  }
  return quoted + "'";
}

}  // namespace

std::optional<long long> to_integer(std::string_view text) {
  long long value = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value);
  if (result.ec != std::errc{} || result.ptr != end) return std::nullopt;
  return value;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (auto start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const auto end = text.find_first_of(separators, start);
    pieces.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return pieces;
}

bool is_among(std::string_view word, std::string_view list) {
  for (auto at = list.find(word); at != std::string_view::npos; at = list.find(word, at + 1)) {
    const bool starts = at == 0 || list[at - 1] == ' ';
    if (starts && list.substr(at, list.find(' ', at) - at) == word) return !word.empty();
  }
  return false;
}

std::string printable(std::string_view text) {
  std::string shown;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (is_in_control(text, at) && text[at] != '\n' && text[at] != '\t') {
      shown += escape_of(text[at]);
    } else {
      shown += text[at];
    }
  }
  return shown;
}

std::string quote(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+=.,:/@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), is_plain)) return std::string(word);
  for (std::size_t at = 0; at < word.size(); ++at) {
    if (is_control(word, at)) return quote_with_escapes(word);
  }
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string quote(const std::vector<std::string>& words) {
  std::string command;
  for (const std::string& word : words) command += (command.empty() ? "" : " ") + quote(word);
  return command;
}

std::string counted(long long count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

std::string format_ranges(const std::vector<int>& numbers) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    text.append(text.empty() ? "" : ",").append(std::to_string(numbers[first]));
    if (last > first) text.append("-").append(std::to_string(numbers[last]));
  }
  return text;
}

}  // namespace instep
