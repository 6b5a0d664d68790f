#include "mpirun/run/line_assembler.h"

#include <gtest/gtest.h>

#include <random>

#include "../fake_timers.h"
#include "model/text.h"

namespace instep::run {
namespace {

using namespace std::chrono_literals;

class SharedStream : public testing::Test {
 protected:
  void write(int rank, std::string_view bytes) {
    assembler.take(0, {.rank = {0, rank}, .bytes = bytes});
  }

  FakeTimers timers;
  std::string stream;
  bool is_flowing = true;
  LineAssembler assembler{{[this](int, const auto& output) { stream += output.bytes; },
                           [this](auto delay, auto work) { timers.after(delay, std::move(work)); },
                           [this] { return is_flowing; }}};
};

TEST_F(SharedStream, ALoneWritersRepliesGoAtOnce) {
  write(1, "banner\n");
  timers.pass(1s);
  const std::string reply(2000, 'x');
  for (int round = 1; round <= 3; ++round) {
    write(0, reply);
    EXPECT_EQ(stream.size(), 7 + round * reply.size());
  }
}

TEST_F(SharedStream, OthersWaitForTheEndOfAnOpenLine) {
  write(0, "a");
  write(1, "b\nc");
  EXPECT_EQ(stream, "a");
  write(0, "a\n");
  write(1, "c\n");
  EXPECT_EQ(stream, "aa\nb\ncc\n");
}

TEST_F(SharedStream, APromptKeepsOthersWaitingOnlyBriefly) {
  write(0, "name? ");
  write(1, "news\n");
  timers.pass(300ms);
  EXPECT_EQ(stream, "name? news\n");
}

TEST_F(SharedStream, APauseThatTheReaderCausesBreaksNoLine) {
  write(0, "a");
  write(1, "b\n");
  is_flowing = false;
  timers.pass(1min);
  write(0, "a\n");
  EXPECT_EQ(stream, "aa\nb\n");
}

TEST_F(SharedStream, AStreamThatEndsInALineHoldsNobodyUp) {
  write(0, "a");
  write(1, "b\n");
  write(0, "");
  EXPECT_EQ(stream, "ab\n");
}

TEST_F(SharedStream, LinesThatAreWrittenInPiecesStayWhole) {
  std::mt19937 random(7);
  std::size_t written = 0;
  std::size_t left[3] = {};
  for (int piece = 0; piece < 20000 || left[0] + left[1] + left[2] > 0; ++piece) {
    const int rank = piece % 3;
    if (left[rank] == 0 && piece >= 20000) continue;
    if (left[rank] == 0) left[rank] = 1500;
    const std::size_t count = std::min<std::size_t>(left[rank], 300 + random() % 1200);
    left[rank] -= count;
    const std::string bytes =
        std::string(count, static_cast<char>('a' + rank)) + (left[rank] == 0 ? "\n" : "");
    write(rank, bytes);
    written += bytes.size();
    timers.pass(std::chrono::milliseconds(random() % 10));
  }
  ASSERT_EQ(stream.size(), written);
  for (const std::string_view line : split(stream, "\n"))
    ASSERT_EQ(line, std::string(1500, line[0]));
}

}  // namespace
}  // namespace instep::run
