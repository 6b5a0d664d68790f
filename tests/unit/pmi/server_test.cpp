#include "wireup/pmi/server.h"

#include <gmock/gmock.h>

#include <list>
#include <random>

#include "model/error.h"
#include "recording_host.h"

namespace instep::pmi {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string framed(const std::string& body) { return fmt::format("{:>6}{}", body.size(), body); }

class PmiServer : public testing::Test {
 protected:
  PmiServer() {
    server.add_world(all_of(host.world));
    host.on_spawn = [this](const World& world) {
      spawned = world.programs;
      server.add_world(all_of(world));
      return true;
    };
  }

  // What the rank has been sent since it last asked, without a frame's length.
  std::string heard(RankId rank) { return std::exchange(replies[rank], {}); }
  std::string ask(RankId rank, const std::string& bytes) {
    server.handle(rank, decode(bytes));
    return heard(rank);
  }
  std::string ask(int rank, const std::string& bytes) { return ask({0, rank}, bytes); }

  RecordingHost host{{{1}, {2}}};
  std::map<RankId, std::string> replies;
  std::vector<Program> spawned;
  Server server{host,
                {.name = "job", .universe_size = 9, .capacity = 1 << 20},
                [this](RankId rank, const Message& reply) {
                  replies[rank] += encode(reply).substr(reply.version == Version::two ? 6 : 0);
                }};
};

TEST_F(PmiServer, TellsARankWhereItStands) {
  EXPECT_EQ(ask(0, "cmd=get_appnum\n"), "cmd=appnum rc=0 appnum=0\n");
  EXPECT_EQ(ask(2, "cmd=get_appnum\n"), "cmd=appnum rc=0 appnum=1\n");
  EXPECT_EQ(ask(2, "cmd=get_universe_size\n"), "cmd=universe_size rc=0 size=9\n");
  EXPECT_EQ(ask(2, "cmd=get kvsname=job_0 key=PMI_process_mapping\n"),
            "cmd=get_result rc=0 value=(vector,(0,1,3))\n");
  EXPECT_THAT(ask(1, framed("cmd=fullinit;pmirank=1;")), HasSubstr(";rank=1;size=3;appnum=1;"));
  EXPECT_EQ(ask(1, framed("cmd=info-getjobattr;thrid=0x1;key=universeSize;")),
            "cmd=info-getjobattr-response;thrid=0x1;rc=0;found=TRUE;value=9;");
}

TEST_F(PmiServer, ReportsTheLifeOfARank) {
  ask(0, "cmd=init pmi_version=1 pmi_subversion=1\n");
  ask(0, "cmd=finalize\n");
  ask(1, "cmd=abort exitcode=7\n");
  ask(2, framed("cmd=abort;isworld=TRUE;msg=application called MPI_Abort(MPI_COMM_WORLD, 8) - x;"));
  ask(2, framed("cmd=abort;isworld=TRUE;msg=no status;"));
  EXPECT_THAT(host.reports, ElementsAre("initialized 0.0", "finalized 0.0", "aborted(7) 0.1",
                                        "aborted(8) 0.2", "aborted(1) 0.2"));
}

TEST_F(PmiServer, AMissingKeyIsRefusedAtOnce) {
  EXPECT_EQ(ask(0, "cmd=get kvsname=job_0 key=a\n"), "cmd=get_result rc=1 msg=key_not_found\n");
  EXPECT_EQ(ask(0, framed("cmd=kvs-get;jobid=;key=a;")), "cmd=kvs-get-response;rc=0;found=FALSE;");
}

TEST_F(PmiServer, ABarrierOpensWhenAllHaveEntered) {
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(ask(0, "cmd=barrier_in\n"), "");
    EXPECT_EQ(ask(2, framed("cmd=kvs-fence;")), "");
    EXPECT_EQ(ask(1, "cmd=barrier_in\n"), "cmd=barrier_out rc=0\n");
    EXPECT_EQ(heard({0, 0}), "cmd=barrier_out rc=0\n");
    EXPECT_EQ(heard({0, 2}), "cmd=kvs-fence-response;rc=0;");
  }
}

TEST(PmiServers, ABarrierCarriesEachNodesValuesToTheOthers) {
  struct Host : RecordingHost {
    using RecordingHost::RecordingHost;
    void ask(wireup::Message request, OnReply on_reply) override {
      data += std::get<wireup::Enter>(request).data;
      waiters.push_back(std::move(on_reply));
    }
    std::string data;
    std::vector<OnReply> waiters;
  } host({{2}});
  World world{0, {{2}}};
  world.layout.append({0, 2, 1, 1});
  std::string last;
  std::list<Server> servers;
  for (const int node : {0, 1}) {
    Server& server = servers.emplace_back(
        host, ServerSettings{"job"}, [&](RankId, const Message& reply) { last = encode(reply); });
    server.add_world({world, node, {node}});
    server.handle({0, node}, decode(fmt::format("cmd=put key=k{0} value=v{0}\n", node)));
    server.handle({0, node}, decode("cmd=barrier_in\n"));
  }
  for (const OnReply& waiter : host.waiters) waiter({.data = host.data});
  servers.front().handle({0, 0}, decode("cmd=get kvsname=job_0 key=k1\n"));
  EXPECT_EQ(last, "cmd=get_result rc=0 value=v1\n");
}

TEST_F(PmiServer, AGroupHasABarrierOfItsOwn) {
  EXPECT_EQ(ask(1, "cmd=barrier_in\n"), "");
  EXPECT_EQ(ask(0, "cmd=barrier_in group=0,2:5\n"), "");
  EXPECT_EQ(ask(2, "cmd=barrier_in group=0,2:5\n"), "cmd=barrier_out rc=0 tag=5\n");
  EXPECT_EQ(heard({0, 1}), "");
}

TEST_F(PmiServer, ANodeAttributeCanBeAwaited) {
  EXPECT_EQ(ask(0, framed("cmd=info-getnodeattr;key=k;wait=TRUE;")), "");
  ask(1, framed("cmd=info-putnodeattr;key=k;value=v;"));
  EXPECT_EQ(heard({0, 0}), "cmd=info-getnodeattr-response;rc=0;found=TRUE;value=v;");
}

TEST_F(PmiServer, ANameIsPublishedOnceAndCanBeWithdrawn) {
  EXPECT_EQ(ask(0, "cmd=publish_name service=s port=p\n"), "cmd=publish_result rc=0\n");
  EXPECT_THAT(ask(1, "cmd=publish_name service=s port=q\n"), HasSubstr("rc=1"));
  EXPECT_EQ(ask(1, "cmd=lookup_name service=s\n"), "cmd=lookup_result rc=0 port=p\n");
  EXPECT_EQ(ask(0, "cmd=unpublish_name service=s\n"), "cmd=unpublish_result rc=0\n");
  EXPECT_THAT(ask(1, "cmd=lookup_name service=s\n"), HasSubstr("rc=1"));
}

TEST_F(PmiServer, SpawnsSeveralProgramsAsOneWorld) {
  EXPECT_EQ(ask(0,
                "mcmd=spawn\nnprocs=1\nexecname=a\ntotspawns=2\nspawnssofar=1\nargcnt=2\narg1=x y\n"
                "arg2=\npreput_num=1\npreput_key_0=PORT\npreput_val_0=p\ninfo_num=0\nendcmd\n"),
            "");
  EXPECT_EQ(ask(0,
                "mcmd=spawn\nnprocs=2\nexecname=b\ntotspawns=2\nspawnssofar=2\nargcnt=0\n"
                "info_num=2\ninfo_key_0=wdir\ninfo_val_0=/w\ninfo_key_1=path\ninfo_val_1=/p:/q\n"
                "endcmd\n"),
            "cmd=spawn_result rc=0\n");
  EXPECT_THAT(spawned,
              ElementsAre(Program{1, {"a", "x y", ""}}, Program{2, {"b"}, "/w", {"/p", "/q"}}));
  EXPECT_EQ(server.variables({1, 2}).at("PMI_SPAWNED"), "1");
  EXPECT_EQ(ask({1, 2}, "cmd=get kvsname=job_1 key=PORT\n"), "cmd=get_result rc=0 value=p\n");
  EXPECT_EQ(ask(0, "cmd=get kvsname=job_1 key=PORT\n"), "cmd=get_result rc=0 value=p\n");
  EXPECT_THAT(ask(0, "cmd=get kvsname=job_0 key=PORT\n"), HasSubstr("rc=1"));
}

TEST_F(PmiServer, SpawnsInPmi2) {
  EXPECT_EQ(ask(0, framed("cmd=spawn;ncmds=2;preputcount=0;subcmd=a;maxprocs=1;argc=1;argv0=x;;y;"
                          "subcmd=b;maxprocs=2;argc=0;")),
            "cmd=spawn-response;rc=0;jobid=job_1;");
  EXPECT_THAT(spawned, ElementsAre(Program{1, {"a", "x;y"}}, Program{2, {"b"}}));
  EXPECT_THAT(ask({1, 0}, framed("cmd=fullinit;")), HasSubstr("spawner-jobid=job_0;"));
}

TEST_F(PmiServer, AFailedSpawnIsTheCallersToHandle) {
  host.on_spawn = [](const auto&) { return false; };
  EXPECT_THAT(ask(0, framed("cmd=spawn;ncmds=1;subcmd=a;maxprocs=1;")), HasSubstr("rc=1"));
}

TEST_F(PmiServer, BreachesOfTheProtocolAreErrors) {
  EXPECT_THROW(ask(0, "cmd=dance\n"), Error);
  EXPECT_THROW(ask(0, "cmd=put key=a\n"), Error);
  EXPECT_THROW(ask(0, "cmd=put key=a value=" + std::string(4097, 'x') + "\n"), Error);
  EXPECT_THROW(ask(0, framed("cmd=spawn;ncmds=1;subcmd=a;maxprocs=-1;")), Error);
  ask(0, "cmd=barrier_in\n");
  EXPECT_THROW(ask(0, "cmd=barrier_in\n"), Error);
}

TEST_F(PmiServer, OnlyNewKeysFillTheStore) {
  const auto put = [&](int key) { ask(0, fmt::format("cmd=put key={} value={:1000}\n", key, 0)); };
  for (int i = 0; i < 2000; ++i) put(0);
  EXPECT_THROW(for (int i = 0; i < 2000; ++i) put(i), Error);
}

TEST_F(PmiServer, DamagedRequestsGetAReplyOrAnErrorAndLeaveItServing) {
  const std::string seeds[] = {
      "cmd=get kvsname=job_0 key=a\n",
      "cmd=barrier_in group=0,1:3\n",
      "cmd=abort exitcode=1 message=Abort(3)\n",
      "mcmd=spawn\nnprocs=1\nexecname=a\ntotspawns=1\nspawnssofar=1\npreput_key_0=a\nendcmd\n",
      framed("cmd=spawn;ncmds=1;subcmd=a;maxprocs=1;infokey0=path;infoval0=a:b;"),
      framed("cmd=info-getnodeattr;key=k;wait=TRUE;")};
  host.on_spawn = [](const auto&) { return false; };
  std::mt19937 random(3);
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string bytes = seeds[random() % std::size(seeds)];
    for (int edits = 1 + random() % 3; edits > 0; --edits) {
      bytes[random() % bytes.size()] = "\n =;:_09-()x\xff"[random() % 14];
    }
    try {
      if (const auto length = message_length(bytes)) ask(round % 3, bytes.substr(0, *length));
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
  EXPECT_EQ(ask(0, "cmd=get_appnum\n"), "cmd=appnum rc=0 appnum=0\n");
}

}  // namespace
}  // namespace instep::pmi
