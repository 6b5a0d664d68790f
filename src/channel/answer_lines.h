#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/stacks.h"

// How the answers of a node's agents cross srun's output, which keeps only short lines whole.
namespace instep::channel {

// `source` is a word that tells this node's lines from the others'.
std::string to_answer_lines(std::string_view source, const std::vector<NodeAnswer>& answers);

struct AnswerLines {
  int sources = 0;  // whose lines all came
  std::vector<NodeAnswer> answers;
  std::string other_text;
};

AnswerLines read_answer_lines(std::string_view text);

}  // namespace instep::channel
