#include "model/text.h"

#include <cctype>
#include <charconv>

#include "model/lists.h"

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

std::string escaped(std::string_view text, std::string_view kept,
                    std::string_view after_backslash) {
  std::string shown;
  for (size_t at = 0; at < text.size(); ++at) {
    if (contains(after_backslash, text[at])) shown += '\\';
    shown += is_in_control(text, at) && !contains(kept, text[at])
                 ? fmt::format("\\x{:02x}", static_cast<unsigned char>(text[at]))
                 : std::string(1, text[at]);
  }
  return shown;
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

bool starts_with_any(std::string_view text, std::string_view list) {
  for (size_t end = 0; end != std::string_view::npos && !list.empty();
       list.remove_prefix(end + 1)) {
    if (text.starts_with(list.substr(0, end = list.find(' ')))) return true;
  }
  return false;
}

std::optional<bool> to_bool(std::string_view text) {
  const std::string word = lower(trim(text));
  if (is_among(word, "yes true on enabled 1")) return true;
  return is_among(word, "no false off disabled 0") ? std::optional(false) : std::nullopt;
}

std::string printable(std::string_view text) { return escaped(text, "\n\t", ""); }

std::string on_one_line(std::string_view text) { return escaped(text, "", ""); }

std::string quote(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+=.,:/@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), is_plain)) return std::string(word);
  for (std::size_t at = 0; at < word.size(); ++at) {
    if (is_control(word, at)) return "$'" + escaped(word, "", "'\\") + "'";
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

std::vector<int> expand_ranges(std::string_view ranges) {
  std::vector<int> numbers;
  for (const std::string_view range : split(ranges, ",")) {
    const int first = to_int(range.substr(0, range.find('-')), -1);
    const int last = to_int(range.substr(range.find('-') + 1), -1);
    if (first < 0 || last < first || last + std::ssize(numbers) > 1 << 20) return {};
    for (int number = first; number <= last; ++number) numbers.push_back(number);
  }
  return numbers;
}

std::string count_up_to(long long count) {
  return count > 0 ? join(expand_ranges(fmt::format("0-{}", count - 1)), ",") : "";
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

std::string bytes_text(long long bytes) {
  const double mebibytes = static_cast<double>(bytes) / (1 << 20);
  return mebibytes < 1024 ? fmt::format("{:.1f} MiB", mebibytes)
                          : fmt::format("{:.1f} GiB", mebibytes / 1024);
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

std::string_view trim(std::string_view text) {
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

}  // namespace instep
