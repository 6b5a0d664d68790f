#include "agent/agent.h"

#include <gmock/gmock.h>

#include <csignal>

#include "../fake_timers.h"

namespace instep::agent {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
namespace report = channel::report;

// Two ranks that have started, as processes 100 and 101.
class TwoRanks : public testing::Test, protected Agent::Actions {
 protected:
  TwoRanks() { begin(AgentStart::by_task); }

  void begin(AgentStart start) {
    assignment.spec = {.agent_start = start, .in_job = true};
    assignment.spec.layout.append(0, 2);
    agent.emplace(static_cast<Agent::Actions&>(*this), assignment);
    for (const int rank : {0, 1}) {
      agent->admitted({0, rank}, true);
      agent->started({0, rank}, 100 + rank);
    }
  }

  report::Ended end(int rank, Ending ending = {}) {
    agent->ended({0, rank}, ending, {}, false);
    return std::get<report::Ended>(reports.back());
  }

  void report(const channel::Report& news) override { reports.push_back(news); }
  void after(std::chrono::milliseconds delay, std::function<void()> callback) override {
    timers.after(delay, std::move(callback));
  }
  void signal_ranks(int number) override { signals.push_back(number); }
  bool has_processes() override { return has_strays; }
  bool is_exiting(int pid) override { return pid == exiting; }
  bool has_open_streams() override { return streams_are_open; }
  void close_streams_when_dry() override { streams_are_open = false; }

  Assignment assignment;
  std::optional<Agent> agent;
  FakeTimers timers;
  std::vector<channel::Report> reports;
  std::vector<int> signals;
  int exiting = 0;
  bool has_strays = false;
  bool streams_are_open = false;
};

TEST_F(TwoRanks, FinishOnlyAfterTheirOutput) {
  streams_are_open = true;
  end(0);
  end(1);
  EXPECT_FALSE(agent->has_finished());
  streams_are_open = false;
  EXPECT_TRUE(agent->has_finished());
  EXPECT_TRUE(std::holds_alternative<report::Finished>(reports.back()));
  EXPECT_TRUE(signals.empty());
}

TEST_F(TwoRanks, DoNotGetASignalAgainThatMpirunHasPassedOn) {
  agent->expect_twin(SIGUSR1);
  timers.pass(5s);
  EXPECT_FALSE(agent->signalled(SIGUSR1, true));
  EXPECT_TRUE(agent->signalled(SIGUSR1, true));
}

TEST_F(TwoRanks, AreReportedWithWhatTheyLeftUndone) {
  agent->initialized({0, 0});
  EXPECT_TRUE(end(0).unfinalized);
  EXPECT_TRUE(end(1).never_initialized);
}

TEST_F(TwoRanks, OneThatWasAlreadyDyingIsNotExcusedByTheOrder) {
  exiting = 101;
  agent->terminate({SIGTERM});
  EXPECT_THAT(signals, ElementsAre(SIGTERM, SIGCONT));
  EXPECT_TRUE(end(0, {0, SIGTERM}).after_order);
  EXPECT_FALSE(end(1, {3}).after_order);
}

TEST_F(TwoRanks, TasksThatWeEndedTakeAfterTheFirstFailure) {
  end(0, {0, SIGSEGV});
  agent->terminate({SIGTERM, Ending{0, SIGSEGV}});
  end(1, {0, SIGTERM});
  EXPECT_EQ(agent->ending_of(RankId{0, 1}), (Ending{0, SIGSEGV}));
}

TEST_F(TwoRanks, WhatAWrapperLeftBehindHasTheGraceToo) {
  has_strays = streams_are_open = true;
  agent->terminate({SIGTERM});
  end(0);
  end(1);
  EXPECT_FALSE(agent->has_finished());
  EXPECT_THAT(signals, testing::Not(testing::Contains(SIGKILL)));
  agent->kill();
  EXPECT_TRUE(agent->has_finished());
}

TEST_F(TwoRanks, ASignalIsPassedOnUnlessSlurmHasDoneSo) {
  EXPECT_TRUE(agent->signalled(SIGUSR1, true));
  assignment.spec.slurm_signals_every_process = true;
  EXPECT_FALSE(agent->signalled(SIGUSR1, true));
  EXPECT_TRUE(agent->signalled(SIGUSR1, false));
}

TEST_F(TwoRanks, DieWithTheLauncher) {
  agent->launcher_lost();
  timers.pass(1s);
  EXPECT_THAT(signals, ElementsAre(SIGKILL));
}

TEST_F(TwoRanks, OfACancelledJobOutliveTheLauncherByTheGrace) {
  agent->launcher_lost();
  agent->signalled(SIGTERM, true);
  timers.pass(10s);
  EXPECT_TRUE(signals.empty());
  timers.pass(1s);
  EXPECT_THAT(signals, ElementsAre(SIGKILL));
}

TEST_F(TwoRanks, OnTheNativeRouteMoreMayComeUntilTheOrderToClose) {
  begin(AgentStart::as_task);
  end(0);
  end(1);
  EXPECT_FALSE(agent->has_finished());
  agent->close();
  EXPECT_TRUE(agent->has_finished());
}

}  // namespace
}  // namespace instep::agent
