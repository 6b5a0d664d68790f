#include "mpirun/run/exit_policy.h"

#include <gmock/gmock.h>

#include <csignal>

namespace instep::run {
namespace {

using testing::StartsWith;
namespace report = channel::report;

// Rank 0 is on n1, and rank 1 on n2.
class Endings : public testing::Test {
 protected:
  using Reaction = ExitPolicy::Reaction;

  static std::string node_of(int rank) { return "n" + std::to_string(rank + 1); }

  Reaction ends(int rank, report::Ended ended) {
    ended.rank = {0, rank};
    return policy.observe(ended, node_of(rank));
  }

  void aborts(int rank, int code) {
    policy.observe(report::Aborted{{0, rank}, code}, node_of(rank));
  }

  std::string outcome() const {
    const Outcome result = policy.outcome();
    return std::to_string(result.status) + " " + result.message;
  }

  ExitPolicy policy{{}, traits_of(Family::openmpi), 2};
};

TEST_F(Endings, TheFirstFailureToBeHeardCounts) {
  ends(1, {.ending = {3}});
  EXPECT_EQ(ends(0, {.ending = {0, SIGSEGV}}), Reaction::end_now);
  EXPECT_EQ(outcome(), "3 rank 1 on n2 exited with status 3");
}

TEST_F(Endings, RanksThatWeEndedDoNotCount) {
  aborts(1, 7);
  ends(0, {.ending = {0, SIGTERM}, .after_order = true});
  EXPECT_EQ(outcome(), "7 rank 1 on n2 aborted with code 7, by MPI_Abort or after an error in MPI");
}

TEST_F(Endings, AnAbortYieldsToTheDeathThatCausedIt) {
  aborts(0, 14);
  ends(1, {.unfinalized = true});
  EXPECT_THAT(outcome(),
              StartsWith("1 rank 1 on n2 exited with status 0 without calling MPI_Finalize"));
}

TEST_F(Endings, OpenMpisAbortCountsIfNoPeerFailed) {
  aborts(0, 14);
  ends(0, {.ending = {14}});
  ends(1, {.ending = {0, SIGTERM}, .after_order = true});
  EXPECT_EQ(outcome(),
            "14 rank 0 on n1 aborted with code 14, by MPI_Abort or after an error in MPI");
}

TEST_F(Endings, AnAbortThatExitsBeatsTheCrashItCauses) {
  aborts(1, 7);
  ends(0, {.ending = {0, SIGSEGV}});
  ends(1, {.ending = {7}, .after_order = true});
  EXPECT_EQ(outcome(), "7 rank 1 on n2 aborted with code 7, by MPI_Abort or after an error in MPI");
}

TEST_F(Endings, AnAbortThatOutlivesOurOrderYieldsToAnExit) {
  aborts(0, 14);
  ends(1, {.ending = {3}, .unfinalized = true});
  ends(0, {.ending = {14}, .after_order = true});
  EXPECT_EQ(outcome(), "3 rank 1 on n2 exited with status 3");
}

TEST_F(Endings, AStatusThatIsToBeIgnoredFailsOnlyIfOthersWait) {
  for (const bool other_leaves : {true, false}) {
    policy = {{.exit_status_counts = false}, traits_of(Family::openmpi), 2};
    EXPECT_EQ(ends(0, {.ending = {3}, .unfinalized = true}), Reaction::end_soon);
    if (other_leaves) ends(1, {.ending = {3}, .unfinalized = true});
    EXPECT_EQ(policy.must_end_after_wait(), !other_leaves);
    EXPECT_EQ(policy.outcome().status, other_leaves ? 0 : 3);
  }
}

TEST_F(Endings, TheProgramsOwnAbortKeepsAnyCode) {
  for (const int code : {14, 300}) {
    policy = {{}, traits_of(Family::openmpi), 2};
    aborts(1, code);
    ends(0, {.ending = {0, SIGSEGV}});
    ends(1, {.ending = {code % 256}, .after_order = true});
    EXPECT_EQ(policy.outcome().status, code % 256);
  }
}

TEST_F(Endings, AnAbortNeverWrapsRoundToSuccess) {
  aborts(0, 256);
  EXPECT_EQ(policy.outcome().status, 1);
}

TEST(HydrasEndings, NotFinalizingFailsOnlyIfOthersWait) {
  ExitPolicy policy{{}, traits_of(Family::mpich), 2};
  EXPECT_EQ(policy.observe(report::Ended{.rank = {0, 0}, .unfinalized = true}, "n1"),
            ExitPolicy::Reaction::end_soon);
  policy.observe(report::Ended{.rank = {0, 1}, .unfinalized = true}, "n2");
  EXPECT_FALSE(policy.must_end_after_wait());
  EXPECT_EQ(policy.outcome().status, 0);
}

TEST_F(Endings, SkippingMpiInitFailsOnceAnotherRankCallsIt) {
  EXPECT_EQ(ends(0, {.never_initialized = true}), Reaction::none);
  EXPECT_EQ(policy.observe(report::Initialized{}), Reaction::end_soon);
  EXPECT_TRUE(policy.must_end_after_wait());
  EXPECT_THAT(outcome(),
              StartsWith("1 rank 0 on n1 exited with status 0 without calling MPI_Init"));
}

TEST_F(Endings, StatusesMayBeDeclaredHarmless) {
  policy = {{.exit_status_counts = false}, traits_of(Family::openmpi), 2};
  EXPECT_EQ(ends(0, {.ending = {3}}), Reaction::none);
  ends(1, {});
  EXPECT_EQ(policy.outcome().status, 0);
}

TEST_F(Endings, TheOthersAreEndedOnlyWhereTheLibrarysLauncherWould) {
  const report::Ended after_mpi{.ending = {3}};
  const report::Ended in_mpi{.ending = {3}, .unfinalized = true};
  const report::Ended serial_crash{.ending = {0, SIGSEGV}, .never_initialized = true};
  const std::tuple<Family, report::Ended, Reaction> rows[] = {
      {Family::openmpi, after_mpi, Reaction::end_soon},
      {Family::mpich, after_mpi, Reaction::run_on},
      {Family::intel, in_mpi, Reaction::end_now},
      {Family::mpich, serial_crash, Reaction::end_now},
      {Family::intel, serial_crash, Reaction::run_on}};
  for (const auto& [family, ended, reaction] : rows) {
    policy = {{}, traits_of(family), 2};
    EXPECT_EQ(ends(0, ended), reaction) << name_of(family);
  }
}

TEST_F(Endings, UnderHydraARankThatFailsBeforeMpiEndsThoseThatWaitForIt) {
  policy = {{}, traits_of(Family::mpich), 2};
  EXPECT_EQ(ends(0, {.ending = {3}, .never_initialized = true}), Reaction::run_on);
  EXPECT_EQ(policy.observe(report::Initialized{}), Reaction::end_soon);
  EXPECT_TRUE(policy.must_end_after_wait());
  EXPECT_EQ(policy.outcome().status, 3);
}

TEST_F(Endings, AfterASignalTheStatusIsTheSignalsUnlessAllEndWell) {
  for (const int signal : {SIGKILL, 0}) {
    policy = {{}, traits_of(Family::openmpi), 2};
    policy.interrupt(SIGINT);
    ends(0, {.after_order = true, .unfinalized = true});
    ends(1, {.ending = {0, signal}, .after_order = true});
    EXPECT_EQ(policy.outcome().status, signal != 0 ? 130 : 0);
  }
}

TEST_F(Endings, LackOfMemoryIsNamedOnlyOnEvidence) {
  ends(1, {.ending = {0, SIGKILL}});
  EXPECT_THAT(outcome(), testing::Not(testing::HasSubstr("memory")));

  policy = {{}, traits_of(Family::openmpi), 2};
  ends(1, {.ending = {0, SIGKILL}, .out_of_memory = true});
  EXPECT_EQ(outcome(), "137 rank 1 on n2 was killed by the kernel, because it ran out of memory");
}

TEST_F(Endings, ARankThatWasNeverHeardToEndIsNoSuccess) {
  ends(0, {});
  EXPECT_EQ(policy.outcome().status, 125);
}

}  // namespace
}  // namespace instep::run
