#include "binding/job_cpus.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "binding/shares_of_node.h"
#include "machines.h"

namespace instep::binding {
namespace {

using machines::touched;
using testing::IsEmpty;

const Topology two_threads = machines::shaped({64, 2, 8, 32, 32});
const CpuSet unconfined = cpus_of(two_threads.threads);

CpuSet cores(int first, int last) {
  return cpus_of(
      {two_threads.threads.begin() + 2L * first, two_threads.threads.begin() + 2L * last + 2});
}

std::string cores_of_ranks(const JobCpus& job, int ranks, int cpus_each) {
  const Threads own = threads_of_job(two_threads, unconfined, job);
  return touched(two_threads, share_out(own, ranks, cpus_each * threads_per_cpu(own, job)));
}

TEST(JobCpus, SlurmsNumbersFollowTheCores) {
  EXPECT_EQ(cpus_of(threads_of_job(two_threads, unconfined, {4, "2-3,64-65", 128})),
            (CpuSet{1, 32, 65, 96}));
}

TEST(JobCpus, OnANodeThatSlurmKnowsByItsCoresANumberIsACore) {
  EXPECT_EQ(cores_of_ranks({4, "4-7", 64}, 2, 2), "4-5 6-7");
}

TEST(JobCpus, AJobThatAskedForOneThreadOfEachCoreGetsCores) {
  EXPECT_EQ(cores_of_ranks({8, "0-15", 128, true}, 2, 4), "0-3 4-7");
}

TEST(JobCpus, SharesThatAreNotWholeCoresStillRunApart) {
  const Threads own = threads_of_job(two_threads, unconfined, {10, "0-9", 128});
  EXPECT_THAT(share_out(own, 3, 3), testing::Each(testing::SizeIs(3)));
  EXPECT_THAT(share_out(threads_of_job(two_threads, unconfined, {128, "0-127", 128}), 6, 0),
              testing::Each(testing::SizeIs(20)));
}

TEST(JobCpus, WhereSlurmConfinesTheStepItsChoiceIsTheTruth) {
  for (const JobCpus& job : {JobCpus{8, "0-7", 128}, JobCpus{7, "", 128}, JobCpus{4, "0-3", 0}}) {
    EXPECT_EQ(cpus_of(threads_of_job(two_threads, cores(8, 11), job)), cores(8, 11)) << job.count;
  }
}

// As where a site keeps a core for its daemons, and confines jobs no further.
TEST(JobCpus, AConfinementWiderThanTheJobIsNotTakenForIt) {
  EXPECT_EQ(cpus_of(threads_of_job(two_threads, cores(0, 62), {4, "4-7", 128})), cores(2, 3));
  EXPECT_THAT(threads_of_job(two_threads, cores(0, 62), {4, "", 128}), IsEmpty());
  EXPECT_THAT(threads_of_job(two_threads, cores(0, 62), {64, "", 128}), IsEmpty());
}

TEST(JobCpus, NothingIsChosenWhenTheJobsCpusAreUnknownOrNotThere) {
  for (const JobCpus& job : {JobCpus{4, "", 128}, JobCpus{4, "0-3", 256}, JobCpus{4, "126-129", 0},
                             JobCpus{4, "3-0", 128}, JobCpus{4, "-3", 128}}) {
    EXPECT_THAT(threads_of_job(two_threads, unconfined, job), IsEmpty()) << job.ids;
  }
  EXPECT_EQ(threads_of_job(two_threads, unconfined, {128, "", 128}).size(), 128U);
}

TEST(JobCpus, NoRankIsEverBoundToAnotherJobsCpu) {
  std::mt19937 random(9);
  for (const Topology& topology : machines::all()) {
    for (int trial = 0; trial < 100; ++trial) {
      const bool by_core = random() % 3 == 0;
      const bool first_threads = random() % 3 == 0;
      Threads given;
      std::vector<int> ids;
      int cores_given = 0;
      for (const Threads& core : parts_of(topology.threads, Level::core)) {
        if (random() % 3 != 0) continue;
        ++cores_given;
        given.insert(given.end(), core.begin(), core.end());
        if (by_core) ids.push_back(core[0].part(Level::core));
        for (const auto& thread : by_core ? Threads{} : core)
          ids.push_back(thread.part(Level::hwthread));
      }
      if (given.empty()) continue;
      const JobCpus job{
          first_threads ? cores_given : static_cast<int>(ids.size()), format_ranges(ids),
          static_cast<int>(
              parts_of(topology.threads, by_core ? Level::core : Level::hwthread).size()),
          first_threads};
      const CpuSet ours = cpus_of(given);
      const CpuSet allowed = random() % 2 == 0 ? ours : cpus_of(topology.threads);
      std::vector<int> claimed;
      for (int cpu = 0; cpu < job.count; ++cpu) {
        if (random() % 2 == 0) claimed.push_back(cpu);
      }
      const int ranks =
          1 + static_cast<int>(random() % (claimed.empty() ? job.count : claimed.size()));
      const Threads pool = threads_claimed(threads_of_job(topology, allowed, job), job, claimed);
      for (const CpuSet& cpus : share_out(pool, ranks, 0)) {
        ASSERT_FALSE(cpus.empty()) << job.ids;
        ASSERT_TRUE(std::ranges::includes(ours, cpus)) << job.ids;
      }
    }
  }
}

}  // namespace
}  // namespace instep::binding
