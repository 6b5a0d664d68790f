#include "wireup/pmix/hand_off.h"

#include <gtest/gtest.h>
#include <poll.h>

#include <numeric>
#include <thread>

namespace instep::pmix {
namespace {

bool rings(const HandOff& hand_off, int milliseconds) {
  pollfd watch{hand_off.descriptor(), POLLIN, 0};
  return poll(&watch, 1, milliseconds) > 0;
}

// `seen` has no lock, so ThreadSanitizer objects if any work runs on another thread.
TEST(HandOff, WorkFromManyThreadsRunsHereOnceAndInOrder) {
  constexpr int threads = 4;
  constexpr int each = 2000;
  HandOff hand_off;
  std::vector<std::vector<int>> seen(threads);
  int done = 0;
  std::vector<std::jthread> posters;
  for (int thread = 0; thread < threads; ++thread) {
    posters.emplace_back([&, thread] {
      for (int i = 0; i < each; ++i) {
        hand_off.post([&, thread, i] {
          seen[thread].push_back(i);
          ++done;
        });
      }
    });
  }
  while (done < threads * each) {
    ASSERT_TRUE(rings(hand_off, 30'000));
    hand_off.run();
  }
  std::vector<int> expected(each);
  std::iota(expected.begin(), expected.end(), 0);
  for (const auto& numbers : seen) EXPECT_EQ(numbers, expected);
  EXPECT_FALSE(rings(hand_off, 0));
}

TEST(HandOff, WorkMayPostMore) {
  HandOff hand_off;
  bool ran = false;
  hand_off.post([&] { hand_off.post([&] { ran = true; }); });
  hand_off.run();
  EXPECT_TRUE(ran);
  EXPECT_FALSE(rings(hand_off, 0));
}

}  // namespace
}  // namespace instep::pmix
