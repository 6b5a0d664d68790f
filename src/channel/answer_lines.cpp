#include "channel/answer_lines.h"

#include <map>

#include "channel/codec.h"
#include "model/text.h"

namespace instep::channel {
namespace {

constexpr std::string_view answer_mark = "instep-answer";
constexpr std::size_t digits_in_a_line = 900;

}  // namespace

std::string to_answer_lines(std::string_view source, const std::vector<NodeAnswer>& answers) {
  const std::string digits = to_hex(encode(answers));
  std::string text;
  for (std::size_t at = 0; at < digits.size(); at += digits_in_a_line) {
    text.append(answer_mark).append(" ").append(source).append(" ");
    text.append(digits, at, digits_in_a_line).append("\n");
  }
  return text;
}

AnswerLines read_answer_lines(std::string_view text) {
  AnswerLines read;
  std::map<std::string_view, std::string> digits;
  for (const std::string_view line : split(text, "\n")) {
    const auto words = split(line, " ");
    if (words.size() == 3 && words[0] == answer_mark) {
      digits[words[1]].append(words[2]);
    } else {
      read.other_text.append(line).append("\n");
    }
  }
  for (const auto& [source, message] : digits) {
    try {
      for (NodeAnswer& answer : decode<std::vector<NodeAnswer>>(from_hex(message)))
        read.answers.push_back(std::move(answer));
      ++read.sources;
    } catch (const Malformed&) {
      continue;  // it was cut short, and its ranks show as having given no answer
    }
  }
  return read;
}

}  // namespace instep::channel
