#include "channel/answer_lines.h"

#include "model/text.h"

namespace instep::channel {
namespace {

constexpr std::string_view answer_mark = "instep-answer";
constexpr std::size_t digits_in_a_line = 900;

}  // namespace

std::string cut_into_lines(std::string_view source, std::string_view digits) {
  std::string text;
  for (std::size_t at = 0; at < digits.size(); at += digits_in_a_line) {
    text.append(answer_mark).append(" ").append(source).append(" ");
    text.append(digits, at, digits_in_a_line).append("\n");
  }
  return text;
}

SortedLines sort_lines(std::string_view text) {
  SortedLines sorted;
  for (const std::string_view line : split(text, "\n")) {
    const auto words = split(line, " ");
    if (words.size() == 3 && words[0] == answer_mark) {
      sorted.digits_by_source[words[1]].append(words[2]);
    } else {
      sorted.other_text.append(line).append("\n");
    }
  }
  return sorted;
}

}  // namespace instep::channel
