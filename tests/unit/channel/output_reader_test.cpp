#include "channel/output_reader.h"

#include <gmock/gmock.h>

namespace instep::channel {
namespace {

using testing::ElementsAre;

class RanksOutput : public testing::Test {
 protected:
  void write(std::string_view bytes) {
    ASSERT_TRUE(os::write_all(pipe.theirs.get(), bytes));
    loop.run_once();
  }

  os::EventLoop loop;
  std::vector<std::string> sent;
  OutputWindow window{8, [this](const Report& report) {
                        const auto& output = std::get<report::Output>(report);
                        sent.emplace_back(output.bytes);
                      }};
  os::Link pipe = os::pipe_from_child();
  OutputReader reader{loop, window, std::move(pipe.ours), {}};
};

TEST_F(RanksOutput, GoesInWholeLines) {
  write("a\nb\n");
  write("c\nd");
  EXPECT_THAT(sent, ElementsAre("a\nb\n", "c\n"));
  pipe.theirs.close();
  while (reader.is_open()) loop.run_once();
  EXPECT_THAT(sent, ElementsAre("a\nb\n", "c\n", "d", ""));
  EXPECT_FALSE(reader.is_open());
}

TEST_F(RanksOutput, APromptIsShownAndItsLineGoesOn) {
  write("name? ");
  while (sent.empty()) loop.run_once();
  write("ok\n");
  EXPECT_THAT(sent, ElementsAre("name? ", "ok\n"));
}

TEST_F(RanksOutput, WaitsForCreditEvenAtTheEnd) {
  write("12345678\n");
  write("more\n");
  reader.close_when_dry();
  EXPECT_EQ(sent.size(), 1U);
  window.add_credit(100);
  EXPECT_THAT(sent, ElementsAre("12345678\n", "more\n"));
  EXPECT_FALSE(reader.is_open());
}

}  // namespace
}  // namespace instep::channel
