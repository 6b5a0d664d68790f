#include "diagnose/stacks/watch/hang_watch.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "../fake_timers.h"

namespace instep::stacks {
namespace {

using std::chrono::seconds;

struct SilentLaunch : testing::Test {
  void print(std::string_view text, int rank = 1) {
    watch.hear({.rank = {0, rank}, .is_err = true, .bytes = text}, true);
  }

  static StackGroup rank_in(int rank, const char* call) {
    return {.frames = {{.function = call, .module = "libmpi.so"}},
            .ranks = {{0, rank, rank}},
            .motion = {.still = 1}};
  }

  FakeTimers timers;
  Settings settings;
  StackReport stacks{{rank_in(0, "MPI_Barrier"), rank_in(1, "MPI_Finalize")}};
  int looks = 0;
  std::string said;
  bool is_suspended = false, expects_last_look = false, has_ended = false;
  HangWatch watch{
      settings,
      {std::bind_front(&FakeTimers::after, &timers), [this] { return is_suspended; },
       [this](const StackQuery&, const auto& reply) { ++looks, reply(stacks); },
       [this](std::string_view text) { said += text; },
       [this](bool expects) { expects_last_look = expects; }, [this] { has_ended = true; }}};
};

TEST_F(SilentLaunch, IsNotLookedAtByDefault) {
  timers.pass(seconds(59));
  EXPECT_FALSE(expects_last_look);
  timers.pass(seconds(7200));
  EXPECT_TRUE(expects_last_look);
  EXPECT_EQ(looks, 0);
  print("step 2\n");
  EXPECT_FALSE(expects_last_look);
  EXPECT_EQ(watch.verdict(), Hang::working);
}

TEST_F(SilentLaunch, IsLookedAtOnceAfterATracebackThatComesInPieces) {
  print("[rank1]: Traceback (most recent call last):\n");
  print("other output\n", 0);
  print("[rank1]:   File \"a.py\", line 1\n[rank1]: KeyError: 'x'\n");
  timers.pass(seconds(29));
  EXPECT_EQ(looks, 0);
  timers.pass(seconds(7200));
  EXPECT_EQ(looks, 1);
  EXPECT_THAT(said, testing::HasSubstr("rank 1 had raised KeyError: 'x'\n"));
  EXPECT_FALSE(has_ended);
}

TEST_F(SilentLaunch, IsLookedAtAgainWhileTheOthersStillCompute) {
  print("Traceback (most recent call last):\nKeyError\n");
  stacks.groups[0].motion = {.moved = 1};
  timers.pass(seconds(100));
  EXPECT_EQ(said, "");
  stacks.groups[0].motion = {.still = 1};
  timers.pass(seconds(100));
  EXPECT_THAT(said, testing::HasSubstr("left early"));
}

TEST_F(SilentLaunch, IsCheckedForTheSiteButNotWhileSuspended) {
  settings.hang_check_seconds.value = 600;
  is_suspended = true;
  timers.pass(seconds(7200));
  EXPECT_EQ(looks, 0);
  is_suspended = false;
  timers.pass(seconds(600));
  const std::string first = said;
  timers.pass(seconds(600));
  EXPECT_EQ(looks, 2);
  EXPECT_EQ(said, first);
  EXPECT_FALSE(has_ended);
}

}  // namespace
}  // namespace instep::stacks
