#include "mpirun/run/agent_server.h"

#include <gmock/gmock.h>

#include "os/local_socket.h"
#include "os/loopback.h"

namespace instep::run {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Port : public testing::Test {
 protected:
  Port() {
    facts.machine.name = "n1";
    for (const char* name : {"n1", "n2"})
      plan.nodes.push_back({.name = name, .ranks = 1, .has_agent = true});
    plan.spec.layout.append({0, 2, 1, 1});
    plan.spec.in_job = true;
  }

  void open() {
    server.emplace(
        loop, facts, plan,
        AgentServer::Handlers{
            [this](int agent) { events.push_back("joined " + std::to_string(agent)); },
            [](int /*agent*/, const channel::Report& /*report*/) {},
            [this](int agent, int /*code*/) { events.push_back("lost " + std::to_string(agent)); },
            [this](const Error& error) { events.emplace_back(error.what()); }});
  }

  void call(std::string_view bytes) {
    callers.push_back(os::connect_to_loopback(server->contact().port));
    ASSERT_TRUE(os::write_all(callers.back().get(), bytes));
  }

  void greet(const channel::Hello& hello) { call(*channel::share(hello)); }

  void await_events(std::size_t count) {
    while (events.size() < count) loop.run_once();
  }

  Facts facts;
  Plan plan;
  os::EventLoop loop;
  std::optional<AgentServer> server;
  std::vector<os::Descriptor> callers;
  std::vector<std::string> events;
};

TEST_F(Port, IsNotOpenedForOneMachine) {
  plan.nodes[1].has_agent = false;
  open();
  EXPECT_EQ(server->contact().port, 0);
}

TEST_F(Port, StrangersChangeNothingAndItClosesAfterTheLastAgent) {
  open();
  const std::string key = server->contact().key;
  call("GET / HTTP/1.0\r\n\r\n");
  for (int slow = 0; slow < 300; ++slow) call("\x10");
  greet({.version = "9", .key = "wrong", .node = "n1"});
  greet({.key = key, .node = "n7"});
  greet({.key = key, .node = "n2"});
  greet({.key = key, .node = "n2"});
  greet({.key = key, .node = "n1"});
  await_events(2);
  EXPECT_THAT(events, ElementsAre("joined 1", "joined 0"));
  EXPECT_FALSE(os::connect_to_loopback(server->contact().port));
}

TEST_F(Port, AnotherVersionIsRefusedByName) {
  open();
  greet({.version = "9.9.9", .key = server->contact().key, .node = "n2"});
  await_events(1);
  EXPECT_THAT(events[0],
              testing::AllOf(HasSubstr("n2"), HasSubstr("9.9.9"), HasSubstr(INSTEP_VERSION)));
}

TEST_F(Port, AnAgentThatBreaksTheEncodingIsLost) {
  open();
  call(*channel::share(channel::Hello{.key = server->contact().key, .node = "n2"}) +
       *channel::share(99));
  await_events(2);
  EXPECT_THAT(events, ElementsAre("joined 1", "lost 1"));
}

}  // namespace
}  // namespace instep::run
