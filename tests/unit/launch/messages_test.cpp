#include "launch/messages.h"

#include <gmock/gmock.h>

#include <random>

#include "launch/line_formatter.h"
#include "model/text.h"

namespace instep::launch {
namespace {

TEST(Frames, AnyBytesSurviveAnyCuts) {
  std::mt19937 random(6);
  for (int trial = 0; trial < 100; ++trial) {
    std::string bytes(random() % 5000, '\0');
    // Counting up puts every byte value into one frame.
    for (std::size_t i = 0; i < bytes.size(); ++i)
      bytes[i] = static_cast<char>(trial % 2 == 0 ? random() : i);
    std::string stream = "from a prolog\n";
    encode(Event{Event::Kind::err, {1, 70'000}, 0, bytes}, stream);
    for (const std::string_view line : split(stream, "\n")) ASSERT_LT(line.size(), longest_frame);

    EventDecoder decoder;
    std::string received;
    std::string stray;
    const auto on_event = [&](const Event& event) {
      EXPECT_EQ(event.rank, (RankId{1, 70'000}));
      received += event.text;
    };
    for (std::size_t at = 0, size = 0; at < stream.size(); at += size) {
      size = 1 + random() % 700;
      decoder.feed(stream.substr(at, size), on_event,
                   [&](std::string_view text) { stray += text; });
    }
    ASSERT_EQ(received, bytes);
    ASSERT_EQ(stray, "from a prolog\n");
  }
}

TEST(Frames, OrdersSurviveByteByByte) {
  std::string stream;
  encode(Order{Order::Kind::input, 0, "a\nb"}, stream);
  encode(Order{Order::Kind::signal, 10}, stream);
  OrderDecoder decoder;
  std::vector<std::string> orders;
  for (const char byte : stream) {
    decoder.feed({&byte, 1}, [&](const Order& order) {
      orders.push_back(std::to_string(order.value).append(order.text));
    });
  }
  EXPECT_THAT(orders, testing::ElementsAre("0a\nb", "10"));
}

class Lines : public testing::Test {
 protected:
  void start(const Console& console) {
    lines.emplace(console, PatternFacts{12, 99, "login", {"n1", "n2"}, [] { return 0; }},
                  [this](const std::string& file, bool /*is_err*/, std::string_view bytes) {
                    written[file] += bytes;
                  });
    lines->observe({Event::Kind::started, {0, 0}, 100, "n1"});
    lines->observe({Event::Kind::started, {0, 1}, 101, "n2"});
  }

  void say(int rank, std::string_view text) {
    lines->observe({Event::Kind::out, {0, rank}, 0, text});
  }

  std::optional<LineFormatter> lines;
  std::map<std::string, std::string> written;
};

TEST_F(Lines, StayWhole) {
  start({});
  say(0, "one ");
  say(1, "two\nand ");
  say(0, "piece\n");
  lines->finish();
  EXPECT_EQ(written[""], "two\none piece\nand ");
}

TEST_F(Lines, APromptShowsAtAPauseAndIsPrefixedOnce) {
  start({.out = {"[%j,%r@%h:%p]%% ", "log.%R"}});
  say(1, "name? ");
  EXPECT_EQ(written[""], "");
  lines->observe({Event::Kind::out_paused, {0, 1}});
  say(1, "thanks\n\n");
  EXPECT_EQ(written[""], "[1,1@n2:1]% name? thanks\n[1,1@n2:1]% \n");
  EXPECT_EQ(written["log.01"], written[""]);
}

TEST_F(Lines, AnEndlessOneIsNotKept) {
  start({});
  say(0, std::string(limits::whole_line_bytes, 'x'));
  EXPECT_EQ(written[""].size(), 0U);
  say(0, "x");
  EXPECT_EQ(written[""].size(), limits::whole_line_bytes + 1);
}

}  // namespace
}  // namespace instep::launch
