#include <gmock/gmock.h>
#include <poll.h>

#include "../pmi/recording_host.h"
#include "wireup/pmi/mapping.h"
#include "wireup/pmi/pmi_tap.h"
#include "wireup/pmi/spawn.h"
#include "wireup/services/wireups.h"

namespace instep::wireup {
namespace {

class PmiSockets : public testing::Test {
 protected:
  static bool readable(const os::Descriptor& socket) {
    pollfd watch{socket.get(), POLLIN, 0};
    return poll(&watch, 1, 0) > 0;
  }

  static void say(const os::Descriptor& socket, std::string_view bytes) {
    ASSERT_TRUE(os::write_all(socket.get(), bytes));
  }

  std::string hear(const os::Descriptor& socket) {
    while (!readable(socket)) loop.run_once();
    char buffer[4096];
    return {buffer, os::read_some(socket.get(), buffer).value_or(0)};
  }

  void await_report() {
    while (host.reports.empty()) loop.run_once();
  }

  void serve(int size) {
    service = serve_pmi(loop, host, {"store"});
    service->add_world(all_of(world_on_one_node({{size}})));
    for (int i = 0; i < size; ++i) ranks.emplace_back(service->attach({0, i}).descriptor);
  }

  // Rank 2 of n1, n2, n2, n1.
  void relay(bool corrects = true) {
    Layout layout;
    for (const int node : {0, 1, 1, 0}) layout.append(node, 1);
    os::Link link = os::socket_to_child();
    slurm = std::move(link.ours);
    service = relay_pmi(loop, host, std::move(link.theirs),
                        {host, {0, 2}, {1, 9, pmi::process_mapping(layout), corrects, corrects}});
    ranks.emplace_back(service->attach({0, 2}).descriptor);
  }

  os::EventLoop loop;
  RecordingHost host{{{400}}};
  std::unique_ptr<Wireup> service;
  std::vector<os::Descriptor> ranks;
  os::Descriptor slurm;
};

TEST_F(PmiSockets, ManyRanksPassABarrier) {
  serve(400);
  for (const auto& rank : ranks) say(rank, "cmd=barrier_in\n");
  for (const auto& rank : ranks) ASSERT_EQ(hear(rank), "cmd=barrier_out rc=0\n");
}

TEST_F(PmiSockets, ARanksLastWordsAreReportedByDetach) {
  serve(1);
  say(ranks[0], "cmd=get_maxes\ncmd=abort exitcode=7\n");
  ranks[0].close();
  service->detach({0, 0});
  EXPECT_THAT(host.reports, testing::ElementsAre("aborted(7) 0.0"));
}

TEST_F(PmiSockets, GarbageIsReportedOnce) {
  serve(1);
  say(ranks[0], "hello\n");
  await_report();
  say(ranks[0], "again\n");
  service->detach({0, 0});
  EXPECT_THAT(host.reports,
              testing::ElementsAre(R"(sent a malformed PMI message, $'hello\x0a' 0.0)"));
}

TEST_F(PmiSockets, ARankThatReadsNoRepliesIsHeldBackAndOthersAreServed) {
  serve(2);
  os::set_nonblocking(ranks[0].get());
  // Each round trip of the other rank gives the service a turn to read from this one.
  for (int refusals = 0; refusals < 200;) {
    refusals = os::write_some(ranks[0].get(), "cmd=get_maxes\n") == 0U ? refusals + 1 : 0;
    say(ranks[1], "cmd=get_appnum\n");
    ASSERT_EQ(hear(ranks[1]), "cmd=appnum rc=0 appnum=0\n");
  }
  EXPECT_THAT(hear(ranks[0]), testing::StartsWith("cmd=maxes "));
}

TEST_F(PmiSockets, TheRelayPassesWholeRequestsAndTheirReplies) {
  relay();
  say(ranks[0], "cmd=barri");
  loop.run_once();
  EXPECT_FALSE(readable(slurm));
  say(ranks[0], "er_in\n");
  EXPECT_EQ(hear(slurm), "cmd=barrier_in\n");
  say(slurm, "cmd=barrier_out rc=0\n");
  slurm.close();
  EXPECT_EQ(hear(ranks[0]), "cmd=barrier_out rc=0\n");
}

TEST_F(PmiSockets, SlurmSeesOnlyTheFirstOfTwoSessions) {
  relay();
  const std::string init = "cmd=init pmi_version=1 pmi_subversion=1\n";
  const std::string welcome = "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1\n";
  say(ranks[0], init);
  EXPECT_EQ(hear(slurm), init);
  say(slurm, welcome);
  EXPECT_EQ(hear(ranks[0]), welcome);
  say(ranks[0], "cmd=finalize\n");
  EXPECT_EQ(hear(ranks[0]), "cmd=finalize_ack rc=0\n");
  say(ranks[0], init);
  EXPECT_EQ(hear(ranks[0]), welcome);
  EXPECT_FALSE(readable(slurm));
  EXPECT_THAT(host.reports,
              testing::ElementsAre("initialized 0.2", "finalized 0.2", "initialized 0.2"));
}

TEST_F(PmiSockets, AFailedLookupGetsACode) {
  relay();
  say(slurm, "cmd=lookup_result info=fail\n");
  EXPECT_THAT(hear(ranks[0]), testing::StartsWith("cmd=lookup_result rc=1 "));
}

TEST_F(PmiSockets, TheRelayAnswersWhatSlurmGetsWrong) {
  relay();
  say(ranks[0], "cmd=get_appnum\n");
  EXPECT_EQ(hear(ranks[0]), "cmd=appnum rc=0 appnum=1\n");
  say(ranks[0], "cmd=get_universe_size\n");
  EXPECT_EQ(hear(ranks[0]), "cmd=universe_size rc=0 size=9\n");
  say(ranks[0], "cmd=get kvsname=1.0 key=PMI_process_mapping\n");
  EXPECT_EQ(hear(ranks[0]), "cmd=get_result rc=0 value=(vector,(0,2,1),(1,1,1),(0,1,1))\n");
  EXPECT_FALSE(readable(slurm));
  say(slurm, "37    cmd=fullinit-response;rc=0;appnum=-1;");
  EXPECT_EQ(hear(ranks[0]), "36    cmd=fullinit-response;rc=0;appnum=1;");
}

TEST_F(PmiSockets, TheRelayOffersOnlyValuesThatFitSlurmsLines) {
  relay();
  say(slurm, "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024\n");
  EXPECT_EQ(hear(ranks[0]), "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=930\n");
}

TEST_F(PmiSockets, SlurmsAnswersAreCorrectedUnlessThatIsOff) {
  for (const bool corrects : {true, false}) {
    relay(corrects);
    say(ranks.back(), "cmd=get_appnum\ncmd=get_maxes\n");
    EXPECT_THAT(hear(slurm), testing::StartsWith(corrects ? "cmd=get_maxes" : "cmd=get_appnum"));
    if (corrects) hear(ranks.back());
    say(slurm, "cmd=maxes rc=0 vallen_max=1024\n");
    EXPECT_THAT(hear(ranks.back()), testing::EndsWith(corrects ? "=930\n" : "=1024\n"));
  }
}

TEST_F(PmiSockets, TheRelayKeepsAbortAndSpawnFromSlurm) {
  relay();
  say(ranks[0], "cmd=abort exitcode=7\nmcmd=spawn\nnprocs=1\nendcmd\n");
  await_report();
  EXPECT_THAT(host.reports, testing::ElementsAre("aborted(7) 0.2", testing::HasSubstr("spawn")));
  EXPECT_FALSE(readable(slurm));
}

}  // namespace
}  // namespace instep::wireup
