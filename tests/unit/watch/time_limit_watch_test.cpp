#include "diagnose/stacks/watch/time_limit_watch.h"

#include <gmock/gmock.h>

#include <map>

#include "diagnose/stacks/watch/stack_queries.h"

namespace instep::stacks {
namespace {

struct WatchedJob : TimeLimitWatch::Actions {
  explicit WatchedJob(long long first_end) : end(first_end) { watch.start(first_end); }

  long long now() override { return time; }
  void after(std::chrono::seconds delay, std::function<void()> callback) override {
    timers.emplace(time + delay.count(), std::move(callback));
  }
  void ask_end_time(std::function<void(std::optional<long long>)> reply) override {
    ++questions;
    reply(end);
  }
  void take_stacks(std::function<void(const StackReport&)> reply) override {
    looks.push_back(time);
    reply({.groups = {{.hosts = hosts}}});
  }

  void run_until(long long last) {
    while (!timers.empty() && timers.begin()->first <= last) {
      const auto timer = timers.extract(timers.begin());
      time = timer.key();
      timer.mapped()();
    }
    time = last;
  }

  long long time = 0;
  std::optional<long long> end;
  std::vector<std::string> hosts{"n1"};
  int questions = 0;
  std::vector<long long> looks;
  std::multimap<long long, std::function<void()>> timers;
  TimeLimitWatch watch{*this};
};

TEST(TimeLimitWatch, DoesNothingUntilTheEndIsNear) {
  WatchedJob job(600);
  job.run_until(594);
  EXPECT_EQ(job.questions, 0);
  EXPECT_FALSE(job.watch.stop());
  job.run_until(700);
  EXPECT_THAT(job.looks, testing::IsEmpty());
}

TEST(TimeLimitWatch, KeepsTheLatestLookEvenIfTheControllerIsSilent) {
  WatchedJob job(600);
  job.end.reset();
  job.run_until(620);
  EXPECT_THAT(job.looks, testing::ElementsAre(595, 605, 615));
  EXPECT_EQ(job.watch.stop().value_or(TimeLimitWatch::TimedStacks()).time, 615);
  EXPECT_FALSE(job.watch.stop());
}

TEST(TimeLimitWatch, FollowsAnEndThatMoves) {
  WatchedJob job(600);
  job.run_until(596);
  job.end = 900;
  job.run_until(894);
  EXPECT_THAT(job.looks, testing::ElementsAre(595));
  EXPECT_FALSE(job.watch.stop());

  WatchedJob shortened(86'400);
  shortened.end = 5000;
  shortened.run_until(5000);
  EXPECT_THAT(shortened.looks, testing::ElementsAre(4995));
}

TEST(TimeLimitWatch, LooksAgainSoonIfNoRankHasStarted) {
  WatchedJob job(4);
  job.hosts.clear();
  job.run_until(3);
  job.hosts = {"n1"};
  job.run_until(5);
  EXPECT_EQ(job.watch.stop().value_or(TimeLimitWatch::TimedStacks()).time, 4);
}

TEST(TimeLimitWatch, LooksSeldomAtAJobThatMayOverrun) {
  WatchedJob job(600);
  job.run_until(86'400);
  EXPECT_LT(job.looks.size(), 60U);
}

TEST(StackQueries, ReplyOnceWithWhatCameInTime) {
  std::function<void()> deadline;
  int ticket = 0;
  StackQueries queries(
      3, {[&](const auto& order) { ticket = std::get<channel::order::QueryStacks>(order).ticket; },
          [&](auto /*delay*/, auto callback) { deadline = std::move(callback); }});
  for (const int agent : {0, 1, 2}) queries.agent_joined(agent);
  std::vector<StackReport> replies;
  const auto ask = [&] {
    queries.ask({.stacks = true}, [&](const StackReport& ranks) { replies.push_back(ranks); });
  };
  const auto answer = [&](int agent) {
    queries.hear(agent, {ticket, {{stacks::group_of({0, agent, "n"}, {{"main"}}, "")}}});
  };

  ask();
  answer(0);
  queries.agent_left(1);
  EXPECT_THAT(replies, testing::IsEmpty());
  deadline();
  answer(2);
  ASSERT_EQ(replies.size(), 1U);
  EXPECT_EQ(replies[0].groups.at(0).trouble, stacks::no_answer);
  EXPECT_EQ(replies[0].groups.at(0).ranks, (std::vector<RankSpan>{{0, 1, 2}}));

  ask();
  answer(0);
  answer(2);
  EXPECT_EQ(replies.size(), 2U);
  deadline();
  EXPECT_EQ(replies.size(), 2U);
}

}  // namespace
}  // namespace instep::stacks
