#include "launch/exit_policy.h"

#include <gmock/gmock.h>

#include <csignal>

namespace instep::launch {
namespace {

class Endings : public testing::Test {
 protected:
  using Kind = Event::Kind;
  using Reaction = ExitPolicy::Reaction;

  Endings() { restart({}); }

  void restart(const EndPolicy& rules) {
    policy.emplace(rules, 2);
    policy->observe({Kind::started, {0, 0}, 100, "n1"});
    policy->observe({Kind::started, {0, 1}, 101, "n2"});
  }

  Reaction ends(int rank, Kind kind, int value, long long time, unsigned flags = 0) {
    return policy->observe({kind, {0, rank}, value, {}, flags, time});
  }

  std::string outcome(std::optional<int> srun_status = {}) const {
    const Outcome result = policy->outcome(srun_status);
    return std::to_string(result.status) + " " + result.message;
  }

  std::optional<ExitPolicy> policy;
};

TEST_F(Endings, TheFirstFailureCountsHoweverLateItIsHeard) {
  EXPECT_EQ(ends(0, Kind::killed, SIGSEGV, 20), Reaction::end_now);
  ends(1, Kind::exited, 3, 10);
  EXPECT_EQ(outcome(139), "3 rank 1 on n2 exited with status 3");
}

TEST_F(Endings, RanksThatWeEndedDoNotCount) {
  ends(1, Kind::aborted, 7, 20);
  ends(0, Kind::killed, SIGTERM, 5, Event::after_order);
  EXPECT_EQ(outcome(), "7 rank 1 on n2 called MPI_Abort with code 7");
}

TEST_F(Endings, AnAbortYieldsToTheDeathThatCausedIt) {
  ends(0, Kind::aborted, 14, 10);
  ends(1, Kind::exited, 0, 11, Event::unfinalized);
  EXPECT_THAT(outcome(), testing::StartsWith(
                             "1 rank 1 on n2 exited with status 0 without calling MPI_Finalize"));
}

TEST_F(Endings, AnAbortThatExitsBeatsTheCrashItCauses) {
  ends(1, Kind::aborted, 7, 10);
  ends(0, Kind::killed, SIGSEGV, 12);
  ends(1, Kind::exited, 7, 13, Event::after_order);
  EXPECT_EQ(outcome(), "7 rank 1 on n2 called MPI_Abort with code 7");
}

TEST_F(Endings, AnAbortNeverWrapsRoundToSuccess) {
  ends(0, Kind::aborted, 256, 1);
  EXPECT_EQ(policy->outcome({}).status, 1);
}

TEST_F(Endings, NotFinalizingFailsOnlyIfOthersWait) {
  EXPECT_EQ(ends(0, Kind::exited, 0, 1, Event::unfinalized), Reaction::end_soon);
  ends(1, Kind::exited, 0, 2, Event::unfinalized);
  EXPECT_FALSE(policy->must_end_after_wait());
  EXPECT_EQ(outcome(), "0 ");
}

TEST_F(Endings, SkippingMpiInitFailsOnceAnotherRankCallsIt) {
  EXPECT_EQ(ends(0, Kind::exited, 0, 1, Event::never_initialized), Reaction::none);
  EXPECT_EQ(policy->observe({Kind::initialized, {0, 1}}), Reaction::end_soon);
  EXPECT_TRUE(policy->must_end_after_wait());
  EXPECT_THAT(outcome(),
              testing::StartsWith("1 rank 0 on n1 exited with status 0 without calling MPI_Init"));
}

TEST_F(Endings, TheOthersMayBeLeftToRun) {
  restart({.nonzero_exit_ends_launch = false});
  EXPECT_EQ(ends(0, Kind::exited, 3, 1), Reaction::none);
  ends(1, Kind::exited, 0, 2);
  EXPECT_EQ(policy->outcome({}).status, 3);
}

TEST_F(Endings, AfterASignalTheStatusIsTheSignalsUnlessAllEndWell) {
  for (const auto kind : {Kind::killed, Kind::exited}) {
    restart({});
    policy->interrupt(SIGINT);
    ends(0, Kind::exited, 0, 1, Event::after_order | Event::unfinalized);
    ends(1, kind, kind == Kind::killed ? SIGKILL : 0, 2, Event::after_order);
    EXPECT_EQ(policy->outcome({}).status, kind == Kind::killed ? 130 : 0);
  }
}

TEST_F(Endings, LackOfMemoryIsNamed) {
  EXPECT_THAT(outcome(253),
              testing::StartsWith("137 a rank was killed because the step ran out of memory"));
  ends(1, Kind::killed, SIGKILL, 1, Event::out_of_memory);
  EXPECT_EQ(outcome(253),
            "137 rank 1 on n2 was killed by the kernel, because it ran out of memory");
}

TEST_F(Endings, ALostRankIsNeverSuccess) {
  ends(0, Kind::exited, 0, 1);
  EXPECT_EQ(outcome(0), "125 lost 1 rank on n2");
}

}  // namespace
}  // namespace instep::launch
