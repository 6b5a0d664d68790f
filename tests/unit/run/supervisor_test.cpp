#include "mpirun/run/supervisor.h"

#include <gmock/gmock.h>

#include <csignal>

#include "../fake_timers.h"
#include "model/overloaded.h"

namespace instep::run {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
namespace report = channel::report;
using Sender = SignalRouter::Sender;
using Phase = Supervisor::Phase;

// A step with one rank on each of n1 and n2.
class TwoNodes : public testing::Test, protected Supervisor::Actions {
 protected:
  TwoNodes() {
    for (const char* name : {"n1", "n2"}) plan.nodes.push_back({.name = name, .ranks = 1});
    plan.spec.layout.append({0, 2, 1, 1});
    plan.spec.programs = {{2, {"./app"}}};
    plan.spec.in_job = true;
    plan.endings = traits_of(Family::openmpi);
    plan.step = Command{{"srun"}};
  }

  void begin(int agents = 2) {
    supervisor.emplace(static_cast<Supervisor::Actions&>(*this), facts, plan);
    supervisor->start();
    supervisor->starter_began(srun);
    for (int agent = 0; agent < agents; ++agent) {
      supervisor->agent_joined(agent);
      supervisor->hear(agent, report::Started{{0, agent}});
    }
  }

  void finish(int agent, Ending ending = {}) {
    supervisor->hear(agent, report::Ended{{0, agent}, 0, ending, supervisor->is_ending()});
    supervisor->hear(agent, report::Finished{});
  }

  Outcome outcome() const { return supervisor->policy().outcome(); }

  void order(int agent, const channel::Order& order) override {
    if (std::holds_alternative<channel::order::Poll>(order)) return;
    order_all(order);
    done.back() += " to " + std::to_string(agent);
  }
  void order_all(const channel::Order& order) override {
    namespace orders = channel::order;
    if (std::holds_alternative<orders::Gather>(order) ||
        std::holds_alternative<orders::Poll>(order))
      return;
    done.push_back(std::visit(
        Overloaded{
            [](const orders::Terminate& end) { return "terminate " + std::to_string(end.signal); },
            [](const orders::Signal& signal) { return "signal " + std::to_string(signal.number); },
            [](const orders::Kill&) { return std::string("kill"); },
            [](const auto&) { return std::string("another order"); }},
        order));
  }
  void after(std::chrono::milliseconds delay, std::function<void()> callback) override {
    timers.after(delay, std::move(callback));
  }
  void say(std::string_view what, std::string_view advice) override {
    said.push_back(std::string(what).append("; ").append(advice));
  }
  void entered(Phase phase) override { phases.push_back(phase); }
  void show_ranks(const StackQuery& query, std::function<void()> then) override {
    done.emplace_back(query.stacks ? "show stacks" : "show ranks");
    timers.after(1s, std::move(then));
  }
  Hang hang() override { return Hang::unknown; }
  void signal_starters(int number) override { done.push_back("srun " + std::to_string(number)); }
  bool have_orders_arrived() override { return nodes_are_up; }
  void stop_self() override { done.emplace_back("stop"); }
  Supervisor::Delivery delivery() override { return {written, output_waits ? 4096 : 0}; }
  void drop_stalled_output() override {
    done.emplace_back("drop");
    output_waits = false;
  }

  const Starter srun{AgentStart::by_task, {0, 1}};
  Facts facts;
  Plan plan;
  std::optional<Supervisor> supervisor;
  FakeTimers timers;
  std::vector<std::string> done;
  std::vector<std::string> said;
  std::vector<Phase> phases;
  long long written = 0;
  bool output_waits = false;
  bool nodes_are_up = true;
};

TEST_F(TwoNodes, ASlowEpilogRunsToItsEndInSilence) {
  begin();
  finish(0);
  finish(1);
  timers.pass(25s);
  EXPECT_FALSE(supervisor->has_finished());
  supervisor->starter_ended(srun, 0);
  EXPECT_TRUE(supervisor->has_finished());
  EXPECT_EQ(outcome().status, 0);
  EXPECT_THAT(done, IsEmpty());
  EXPECT_THAT(said, IsEmpty());
}

TEST_F(TwoNodes, ACrashEndsTheOthersAndThenKillsThem) {
  begin();
  finish(1, {0, SIGSEGV});
  EXPECT_THAT(done, ElementsAre("terminate 15"));
  timers.pass(2s);
  EXPECT_THAT(done, ElementsAre("terminate 15", "kill"));
  EXPECT_EQ(outcome().status, 139);
}

TEST_F(TwoNodes, AnAgentThatComesLateIsToldToEnd) {
  begin(1);
  finish(0, {0, SIGSEGV});
  supervisor->agent_joined(1);
  EXPECT_EQ(done.back(), "terminate 15 to 1");
}

TEST_F(TwoNodes, TheTimeoutIsSaidAtOnceAndSkipsASuspension) {
  facts.request.end.timeout_seconds = 2;
  output_waits = true;
  begin();
  supervisor->hear(0, report::Signalled{SIGTSTP});
  timers.pass(1h);
  supervisor->hear(0, report::Signalled{SIGCONT});
  EXPECT_THAT(said, IsEmpty());
  timers.pass(2s);
  EXPECT_THAT(said, ElementsAre(HasSubstr("time limit of 2 seconds")));
  EXPECT_EQ(outcome().status, 110);
}

TEST_F(TwoNodes, OnlySilenceIsAStall) {
  facts.settings.stall_seconds.value = 3;
  begin();
  for (int second = 0; second < 10; ++second) {
    supervisor->hear(0, report::Output{});
    timers.pass(1s);
  }
  output_waits = true;
  timers.pass(10s);
  EXPECT_FALSE(supervisor->is_ending());
  output_waits = false;
  timers.pass(3s);
  EXPECT_EQ(outcome().status, 110);
}

TEST_F(TwoNodes, AStallShowsTheStacksOnceBeforeTheRanksAreEnded) {
  facts.settings.stall_seconds.value = 2;
  facts.request.end.timeout_seconds = 3;
  begin();
  timers.pass(2s);
  EXPECT_THAT(done, ElementsAre("show stacks"));
  timers.pass(1s);
  EXPECT_THAT(done, ElementsAre("show stacks", "terminate 15"));
}

TEST_F(TwoNodes, OnlyATerminalsInterruptIsLeftToADebugger) {
  plan.spec.programs = {{2, {"/usr/bin/gdb", "--args", "./app", "-batch"}}};
  begin();
  supervisor->signalled(SIGINT, Sender::terminal);
  supervisor->signalled(SIGINT, Sender::terminal);
  supervisor->signalled(SIGINT, Sender::user);
  EXPECT_THAT(done, ElementsAre("signal 2", "signal 2", "terminate 2"));
}

TEST_F(TwoNodes, ADebuggerWithoutAPromptIsInterruptedLikeAnyProgram) {
  plan.spec.programs = {{2, {"gdb", "-batch", "./app"}}};
  begin();
  supervisor->signalled(SIGINT, Sender::terminal);
  EXPECT_THAT(done, ElementsAre("terminate 2"));
}

TEST_F(TwoNodes, ADebuggerMayBeAnyRankThatReadsTheTerminal) {
  plan.spec.programs = {{1, {"./app"}}, {1, {"gdb", "./app"}}};
  plan.spec.input_ranks = {{1, 1}};
  begin();
  supervisor->signalled(SIGINT, Sender::terminal);
  EXPECT_THAT(done, ElementsAre("signal 2"));
}

TEST_F(TwoNodes, ACheckpointIsAwaitedUntilARankFails) {
  plan.spec.awaits_checkpoints = true;
  begin();
  supervisor->signalled(SIGTERM, Sender::user);
  timers.pass(1h);
  EXPECT_THAT(done, ElementsAre("terminate 15"));
  finish(0, {0, SIGSEGV});
  timers.pass(10s);
  EXPECT_EQ(done.back(), "kill");
}

TEST_F(TwoNodes, TheEndOfTheGraceIsSaid) {
  begin();
  supervisor->signalled(SIGTERM, Sender::user);
  finish(0);
  timers.pass(10s);
  EXPECT_THAT(said, ElementsAre(testing::AllOf(HasSubstr("1 rank"), HasSubstr("--grace"))));
  EXPECT_EQ(done.back(), "kill");
}

TEST_F(TwoNodes, ASignalOfSlurmsArrivesOnce) {
  begin();
  for (int signals = 0; signals < 2; ++signals) {
    supervisor->signalled(SIGUSR1, Sender::slurm_to_all);
    for (const int agent : {0, 1}) supervisor->hear(agent, report::Signalled{SIGUSR1});
  }
  timers.pass(60s);
  EXPECT_THAT(done, IsEmpty());
  supervisor->signalled(SIGUSR1, Sender::slurm_to_all);
  timers.pass(1s);
  EXPECT_THAT(done, ElementsAre("signal " + std::to_string(SIGUSR1)));
}

TEST_F(TwoNodes, ASignalForTheBatchStepIsPassedOnAtOnce) {
  begin();
  supervisor->signalled(SIGUSR1, Sender::slurm);
  EXPECT_THAT(done, ElementsAre("signal " + std::to_string(SIGUSR1)));
}

TEST_F(TwoNodes, OutputThatHasJustComeIsNoStalledReader) {
  begin();
  supervisor->signalled(SIGTERM, Sender::user);
  output_waits = true;
  timers.pass(1s);
  EXPECT_THAT(said, IsEmpty());
}

TEST_F(TwoNodes, AnOutageIsNoStall) {
  facts.settings.stall_seconds.value = 3;
  begin();
  nodes_are_up = false;
  timers.pass(20s);
  nodes_are_up = true;
  timers.pass(20s);
  EXPECT_THAT(said, IsEmpty());
  for (const int agent : {0, 1}) supervisor->hear(agent, report::Progress{});
  timers.pass(5s);
  EXPECT_THAT(said, ElementsAre(HasSubstr("no rank has written")));
}

TEST_F(TwoNodes, AStepThatEveryNodeRefusesBlamesNone) {
  begin(0);
  for (const std::string node : {"n1", "n2"}) {
    supervisor->hear_sruns_line("srun: error: Task launch for StepId=4.0 failed on node " + node +
                                ": Invalid job credential\n");
  }
  EXPECT_THAT(outcome().advice, AllOf(HasSubstr("credential"), Not(HasSubstr("exclude"))));
}

TEST_F(TwoNodes, ADeadLinkNamesItsRanksAndSrunIsNotWaitedFor) {
  begin();
  supervisor->agent_lost(1, ETIMEDOUT);
  finish(0, {0, SIGTERM});
  timers.pass(7s);
  EXPECT_TRUE(supervisor->has_finished());
  EXPECT_EQ(done.back(), "srun 9");
  EXPECT_THAT(outcome().message, HasSubstr("lost rank 1 on n2"));
}

TEST_F(TwoNodes, ANodeThatSrunCannotReachIsBlamedAndNotThoseThatSlurmThenKills) {
  begin(1);
  supervisor->hear_sruns_line("srun: error: n1: task 0: Killed\n");
  EXPECT_FALSE(supervisor->is_ending());
  supervisor->hear_sruns_line(
      "srun: error: Task launch for StepId=1.0 failed on node n2: Connection timed out\n");
  supervisor->agent_lost(0, 0);
  EXPECT_EQ(outcome().status, 125);
  EXPECT_EQ(outcome().message, "the launch could not start on n2");
}

TEST_F(TwoNodes, ARanksFailureIsAnAbsentNodesOnlyAfterMinutes) {
  for (const bool is_overdue : {true, false}) {
    timers = {};
    begin(1);
    timers.pass(is_overdue ? 300s : 60s);
    finish(0, {3});
    timers.pass(2s);
    EXPECT_EQ(outcome().status, is_overdue ? 125 : 3);
    EXPECT_THAT(outcome().message, HasSubstr(is_overdue ? "n2 never joined" : "rank 0 on n1"));
  }
}

TEST_F(TwoNodes, ASilentAgentIsToldFromASilentNode) {
  for (const bool is_up : {true, false}) {
    nodes_are_up = is_up;
    begin();
    finish(0, {3});
    timers.pass(20s);
    timers = {};
    ASSERT_FALSE(said.empty());
    EXPECT_THAT(said.back(), HasSubstr(is_up ? "instep-agent there is stopped" : "may be down"));
  }
}

TEST_F(TwoNodes, ASilentNodeIsBlamedForTheLossOfTheOthers) {
  begin();
  supervisor->agent_lost(0, 0);
  timers.pass(7s);
  EXPECT_TRUE(supervisor->has_finished());
  EXPECT_THAT(outcome().message, HasSubstr("no answer from n2"));
  EXPECT_THAT(said, IsEmpty());
}

TEST_F(TwoNodes, ANodeThatSlurmHoldsForFailedIsNamedWithTheLossOfAnother) {
  begin();
  supervisor->agent_lost(0, 0);
  supervisor->hear_sruns_line("srun: error: Node failure on n2\n");
  supervisor->agent_lost(1, 0);
  EXPECT_THAT(supervisor->conclusion().outcome.advice, HasSubstr("Slurm says that n2 has failed"));
}

TEST_F(TwoNodes, AfterAFailureASlowReaderStillGetsItsLines) {
  begin();
  finish(1, {0, SIGSEGV});
  supervisor->hear(0, report::Ended{{0, 0}, 0, {0, SIGTERM}, true});
  output_waits = true;
  timers.pass(1h);
  EXPECT_FALSE(supervisor->has_finished());
}

TEST_F(TwoNodes, ThePhasesComeInOrderAndOnce) {
  facts.request.end.timeout_seconds = 1;
  begin();
  timers.pass(2s);
  supervisor->signalled(SIGTERM, Sender::user);
  timers.pass(1min);
  EXPECT_THAT(phases, ElementsAre(Phase::starting, Phase::running, Phase::inspecting,
                                  Phase::terminating, Phase::killing, Phase::abandoned));
}

TEST_F(TwoNodes, OneSignalLosesNoOutputEvenIfItEchoes) {
  begin();
  output_waits = true;
  supervisor->signalled(SIGTERM, Sender::user);
  supervisor->signalled(SIGTERM, Sender::user);
  for (const int rank : {0, 1}) supervisor->hear(rank, report::Ended{{0, rank}});
  timers.pass(1h);
  EXPECT_THAT(done, ElementsAre("terminate 15", "kill"));
  EXPECT_THAT(said, ElementsAre(HasSubstr("4096 bytes")));
  EXPECT_EQ(outcome().status, 0);

  supervisor->signalled(SIGTERM, Sender::user);
  timers.pass(1s);
  EXPECT_EQ(done.back(), "drop");
  EXPECT_EQ(outcome().status, 143);
}

TEST_F(TwoNodes, ATimeLimitDropsOutputOnlyOnceItsReaderHasStalled) {
  facts.request.end.timeout_seconds = 1;
  output_waits = true;
  begin();
  for (; written < 60; ++written) timers.pass(1s);
  EXPECT_THAT(done, testing::Not(testing::Contains("drop")));
  timers.pass(2s);
  EXPECT_THAT(done, testing::Contains("drop"));
}

TEST_F(TwoNodes, AStepThatNeverBeganMayBeTriedAgain) {
  begin(0);
  supervisor->starter_ended(srun, 1);
  EXPECT_TRUE(supervisor->may_try_again());
  EXPECT_EQ(outcome().status, 125);
}

TEST_F(TwoNodes, AStepThatIsGivenUpIsNoFailureAndIsNotAwaitedForEver) {
  begin(0);
  supervisor->set_suspended(true);
  supervisor->give_up_step();
  supervisor->task_failed("srun: error: n2: task 1: Killed");
  timers.pass(10s);
  EXPECT_THAT(done, ElementsAre("srun 15", "kill", "srun 9"));
  EXPECT_FALSE(supervisor->policy().has_failure());
  EXPECT_TRUE(supervisor->has_finished());
  EXPECT_TRUE(supervisor->may_try_again());
}

TEST_F(TwoNodes, AStepThatWasRefusedIsNotTriedAgainAfterASignal) {
  begin(0);
  supervisor->starter_ended(srun, 1);
  supervisor->signalled(SIGINT, SignalRouter::Sender::terminal);
  EXPECT_FALSE(supervisor->may_try_again());
}

TEST_F(TwoNodes, AnSshThatEndsBeforeItsAgentCallsNamesItsHost) {
  begin(1);
  const Starter ssh{AgentStart::by_ssh, {1}};
  supervisor->starter_began(ssh);
  supervisor->starter_ended(ssh, 0);
  EXPECT_EQ(outcome().status, 125);
  EXPECT_THAT(outcome().message, HasSubstr("could not start on n2"));
}

TEST_F(TwoNodes, TheLaunchOutlivesAStepForASpawnThatFails) {
  plan.nodes.push_back({.name = "n3"});
  begin();
  const Starter more{AgentStart::as_task, {2}, true};
  supervisor->starter_began(more);
  EXPECT_TRUE(supervisor->starter_ended(more, 1));
  timers.pass(5s);
  EXPECT_FALSE(supervisor->is_ending());
}

}  // namespace
}  // namespace instep::run
