#include "channel/answer_lines.h"

#include <gmock/gmock.h>

#include "model/stacks.h"
#include "model/text.h"

namespace instep::channel {
namespace {

TEST(AnswerLines, SurviveMixingAndANodeThatIsCutShort) {
  const std::string program(3000, 'x');
  std::vector<std::string> texts;
  for (const char* node : {"n1", "n2", "n3"})
    texts.push_back(to_answer_lines(node, NodeAnswer{node, {"a1", program, 6}}));
  const std::size_t count = split(texts[0], "\n").size();
  std::string mixed = "srun: a remark\n";
  for (std::size_t line = 0; line < count; ++line) {
    for (std::size_t node = 0; node < (line + 1 < count ? 3 : 2); ++node) {
      const std::string_view text = split(texts[node], "\n").at(line);
      EXPECT_LT(text.size(), 1024U);
      mixed.append(text).append("\n");
    }
  }
  const auto read = read_answer_lines<NodeAnswer>(mixed);
  EXPECT_EQ(read.other_text, "srun: a remark\n");
  ASSERT_EQ(read.answers.size(), 2U);
  EXPECT_EQ(read.answers[1].node, "n2");
  EXPECT_EQ(read.answers[1].launch.program, program);
}

}  // namespace
}  // namespace instep::channel
