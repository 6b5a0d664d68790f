#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "channel/codec.h"

// How each node's answer crosses srun's output, which keeps only short lines whole.
namespace instep::channel {

struct SortedLines {
  std::map<std::string_view, std::string> digits_by_source;
  std::string other_text;
};

std::string cut_into_lines(std::string_view source, std::string_view digits);
SortedLines sort_lines(std::string_view text);

// `source` is a word that tells this node's lines from the others'.
template <typename Answer>
std::string to_answer_lines(std::string_view source, const Answer& answer) {
  return cut_into_lines(source, to_hex(encode(answer)));
}

template <typename Answer>
struct AnswerLines {
  std::vector<Answer> answers;  // of the sources whose lines all came
  std::string other_text;
};

template <typename Answer>
AnswerLines<Answer> read_answer_lines(std::string_view text) {
  SortedLines sorted = sort_lines(text);
  AnswerLines<Answer> read{{}, std::move(sorted.other_text)};
  for (const auto& [source, digits] : sorted.digits_by_source) {
    try {
      read.answers.push_back(decode<Answer>(from_hex(digits)));
    } catch (const Malformed&) {
      continue;  // it was cut short, and its node shows as having given no answer
    }
  }
  return read;
}

}  // namespace instep::channel
