#include "mpirun/run/agent_server.h"

#include <gmock/gmock.h>

#include "channel/connect/uplink.h"
#include "os/local_socket.h"
#include "os/network.h"

namespace instep::run {
namespace {

os::Descriptor connect_to(int port) {
  std::string failure;
  return os::connect_to_host("127.0.0.1", port, {}, failure);
}

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
namespace report = channel::report;

class Port : public testing::Test {
 protected:
  Port() {
    facts.machine.name = "n1";
    for (const char* name : {"n1", "n2"}) plan.nodes.push_back({.name = name, .ranks = 1});
    plan.spec.layout.append({0, 2, 1, 1});
    plan.spec.in_job = true;
  }

  void open() {
    const auto note = [this](const char* what, int agent) {
      events.push_back(what + std::to_string(agent));
    };
    server.emplace(
        loop, facts, plan,
        AgentServer::Handlers{[=](int agent) { note("joined ", agent); },
                              [=](int agent, const channel::Report&) { note("heard ", agent); },
                              [=](int agent, int /*code*/) { note("lost ", agent); },
                              [this](const Error& error) { events.emplace_back(error.what()); }});
    here = elsewhere = server->contact();
    elsewhere.salt = "finds no local socket";
  }

  channel::Uplink& join(const channel::ContactInfo& contact, const channel::Hello& hello) {
    channel::Uplink& link = links.emplace_back(
        loop, contact,
        channel::Connection::Handlers{[this](std::string_view bytes) { heard.emplace_back(bytes); },
                                      [](int /*code*/) {}});
    link.join(hello, {{"SLURM_LAUNCH_NODE_IPADDR", "127.0.0.1"}});
    return link;
  }

  void await_events(std::size_t count) {
    while (events.size() < count) loop.run_once();
  }

  auto is_not_expected() { return ThrowsMessage<Error>(HasSubstr("does not expect")); }

  Facts facts;
  Plan plan;
  os::EventLoop loop;
  std::optional<AgentServer> server;
  channel::ContactInfo here;
  channel::ContactInfo elsewhere;
  std::list<channel::Uplink> links;
  std::vector<std::string> heard;
  std::vector<std::string> events;
};

TEST_F(Port, IsNotOpenedForOneMachine) {
  plan.nodes[1].ranks = 0;
  open();
  EXPECT_EQ(here.port, 0);
}

TEST_F(Port, StrangersChangeNothingAndItClosesAfterTheLastAgent) {
  open();
  std::deque<os::Descriptor> strangers;
  const auto call = [&](std::string_view bytes) {
    ASSERT_TRUE(os::write_all(strangers.emplace_back(connect_to(here.port)).get(), bytes));
    loop.run_once();
  };
  call("GET / HTTP/1.0\r\n\r\n");
  call(*channel::share(channel::Hello{"n1"}));
  for (int slow = 0; slow < 300; ++slow) call("\x16");
  EXPECT_THAT([&] { join(elsewhere, {"n7"}); }, is_not_expected());
  join(elsewhere, {"n2"});
  EXPECT_THAT([&] { join(elsewhere, {"n2"}); }, is_not_expected());
  join(elsewhere, {"n1"});
  EXPECT_THAT(events, ElementsAre("joined 1", "joined 0"));
  EXPECT_FALSE(connect_to(here.port));
}

TEST_F(Port, AnotherKeyIsRefused) {
  open();
  elsewhere.key[0] ^= 1;
  EXPECT_THAT([&] { join(elsewhere, {"n2"}); }, ThrowsMessage<Error>(HasSubstr("lacks the key")));
  EXPECT_THAT(events, ElementsAre());
}

TEST_F(Port, AnAgentThatSaysTheImpossibleIsLost) {
  for (const std::string& frame :
       {*channel::share(99), *channel::share(channel::Report(report::Started{{0, 2}}))}) {
    events.clear();
    open();
    channel::Uplink& link = join(elsewhere, {"n2"});
    link->queue(channel::Report(report::Started{{0, 1}}));
    link->queue(std::make_shared<std::string>(frame));
    link->flush();
    await_events(3);
    EXPECT_THAT(events, ElementsAre("joined 1", "heard 1", "lost 1"));
  }
}

TEST_F(Port, OpensAgainForTheAgentOfASpawn) {
  plan.nodes[1].ranks = 0;
  open();
  join(here, {"n1"});
  server->expect({1});
  elsewhere.port = server->contact().port;
  join(elsewhere, {"n2"});
  EXPECT_THAT(events, ElementsAre("joined 0", "joined 1"));
  EXPECT_FALSE(connect_to(elsewhere.port));
}

}  // namespace
}  // namespace instep::run
