#include "wireup/pmi/wire.h"

#include <gtest/gtest.h>

#include <random>

#include "model/error.h"

namespace instep::pmi {
namespace {

TEST(PmiWire, AStoredValueTakesTheRestOfItsLine) {
  EXPECT_EQ(
      decode("cmd=put kvsname=k key=-a value=x  y=z \n"),
      (Message{Version::one, "put", {{"kvsname", "k"}, {"key", "-a"}, {"value", "x  y=z "}}}));
}

TEST(PmiWire, OtherValuesMayHoldSpaces) {
  EXPECT_EQ(decode("cmd=publish_name service=my name port=p\n").fields,
            (Fields{{"service", "my name"}, {"port", "p"}}));
}

TEST(PmiWire, FramesArePaddedOnEitherSide) {
  for (const std::string_view frame : {"    14cmd=kvs-fence;", "14    cmd=kvs-fence;"}) {
    EXPECT_EQ(message_length(frame), frame.size());
    EXPECT_EQ(decode(frame), (Message{Version::two, "kvs-fence"}));
  }
}

TEST(PmiWire, FramesDoubleASemicolon) {
  const Message message{Version::two, "kvs-put", {{"key", ""}, {"value", ";a;"}}};
  EXPECT_EQ(encode(message), "29    cmd=kvs-put;key=;value=;;a;;;");
  EXPECT_EQ(decode(encode(message)), message);
}

TEST(PmiWire, TextThatIsNoMessageIsRefusedAtOnce) {
  for (const char* text : {"hello", "\n", "-1    ", "1 2   ", "      ", "10    hello"}) {
    EXPECT_THROW(message_length(text), Error) << text;
  }
}

TEST(PmiWire, MalformedFieldsAreRefused) {
  for (const char* text :
       {"cmd=get key\n", "cmd=get =x\n", "5     cmd=a", "0     ", "mcmd=spawn\nnprocs\nendcmd\n"}) {
    EXPECT_THROW(decode(text), Error) << text;
  }
}

TEST(PmiWire, TheLimitOnLengthIsExact) {
  const std::string longest = "cmd=" + std::string(message_bytes - 5, 'x');
  EXPECT_EQ(message_length(longest + "\n"), message_bytes);
  EXPECT_THROW(message_length(longest + "x"), Error);
  EXPECT_THROW(message_length("999999"), Error);
}

TEST(PmiWire, AnExcerptIsOneShortLine) {
  EXPECT_EQ(excerpt("a\n\x1b"), R"($'a\x0a\x1b')");
  EXPECT_LT(excerpt(std::string(9999, 'x')).size(), 50U);
}

TEST(PmiWire, AStreamIsCutTheSameWhereverReadsEnd) {
  const std::vector<std::string> sent{"cmd=init pmi_version=2\n", "    14cmd=kvs-fence;",
                                      "mcmd=spawn\narg1=endcmd\nendcmd\n",
                                      "20    cmd=kvs-put;key=a\nb;", "cmd=finalize\n"};
  std::string stream;
  for (const std::string& message : sent) stream += message;
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::vector<std::string> received;
    std::string buffer;
    for (std::size_t offset = 0; offset < stream.size();) {
      const std::size_t count = 1 + random() % 30;
      buffer += stream.substr(offset, count);
      offset += count;
      while (const auto length = message_length(buffer)) {
        received.push_back(buffer.substr(0, *length));
        buffer.erase(0, *length);
      }
    }
    ASSERT_EQ(received, sent);
  }
}

}  // namespace
}  // namespace instep::pmi
