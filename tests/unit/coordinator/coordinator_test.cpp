#include "wireup/coordinator/coordinator.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <deque>
#include <random>

#include "model/error.h"

namespace instep::wireup {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::vector<RankId> everybody{{0, whole_world}};

// Nodes n0, n1 and so on with two slots each, of which the first `used` have two ranks.
struct Cluster {
  Cluster(int nodes, int used) : inboxes(nodes) {
    World world{0, {{2 * used, {"parent"}, "/work"}}};
    world.layout.append({0, used, 2, 1});
    const auto send = [this](const std::vector<int>& agents, const Message& message) {
      ++sends;
      for (const int agent : agents) inboxes[agent].push_back(message);
    };
    const auto find_node = [nodes](std::string_view host) -> std::optional<int> {
      const int node = host.back() - '0';
      return host.starts_with('n') && node < nodes ? std::optional(node) : std::nullopt;
    };
    coordinator.emplace(
        Coordinator::Actions{send, [this](auto, auto work) { timers.push_back(work); },
                             [this](const std::vector<int>& agents) { started = agents; },
                             [this](const std::string& text) { warnings.push_back(text); },
                             find_node},
        world, std::vector(nodes, 2));
  }

  void join(const std::vector<int>& agents) {
    for (const int agent : agents) coordinator->agent_joined(agent);
  }

  template <typename Kind>
  std::vector<Kind> got(int agent) const {
    std::vector<Kind> found;
    for (const Message& message : inboxes[agent]) {
      if (const auto* each = std::get_if<Kind>(&message)) found.push_back(*each);
    }
    return found;
  }

  std::vector<std::deque<Message>> inboxes;
  std::optional<Coordinator> coordinator;
  std::vector<std::function<void()>> timers;
  std::vector<int> started;
  std::vector<std::string> warnings;
  int sends = 0;
};

class ThreeNodes : public testing::Test, protected Cluster {
 protected:
  ThreeNodes() : Cluster(3, 2) { join({0, 1}); }

  void spawn(int count, const std::string& host = "") {
    Program child{count, {"child"}};
    child.host = host;
    coordinator->hear(0, Spawn{"s", {0, 0}, {child}});
  }

  void prepared(int agent, bool ok = true) {
    coordinator->hear(agent, Reply{got<Prepare>(agent).back().ticket, ok, 0, ok ? "" : "no file"});
  }
};

TEST_F(ThreeNodes, AFencesDataIsSentAsOneMessage) {
  coordinator->hear(1, Enter{"f", everybody, "b"});
  EXPECT_EQ(sends, 0);
  coordinator->hear(0, Enter{"f", everybody, "a"});
  EXPECT_EQ(sends, 1);
  for (const int agent : {0, 1}) EXPECT_EQ(got<Reply>(agent).at(0).data, "ba");
}

TEST_F(ThreeNodes, AFenceWaitsForADeadRankUnlessTheLaunchGoesOn) {
  coordinator->hear(0, Enter{"f", everybody});
  coordinator->rank_ended(1, {0, 2}, false);
  coordinator->agent_lost(1);
  EXPECT_THAT(inboxes[0], IsEmpty()) << "or a healthy rank would fail first, and get the blame";
}

TEST_F(ThreeNodes, AFenceFailsOnceANodesMembersHaveAllDied) {
  coordinator->hear(0, Enter{"f", everybody});
  coordinator->rank_ended(1, {0, 2}, true);
  EXPECT_THAT(inboxes[0], IsEmpty());
  coordinator->rank_ended(1, {0, 3}, true);
  EXPECT_FALSE(got<Reply>(0).at(0).ok);
}

TEST_F(ThreeNodes, ACollectiveOfStrangersFails) {
  coordinator->hear(0, Enter{"c", {{0, 0}, {7, 0}}});
  EXPECT_FALSE(got<Reply>(0).at(0).ok);
}

TEST_F(ThreeNodes, AFetchGoesToTheRanksNodeAndFailsWithIt) {
  coordinator->hear(0, Fetch{"a", {0, 3}});
  coordinator->hear(0, Fetch{"b", {0, 2}});
  coordinator->hear(1, Reply{got<Fetch>(1).at(0).ticket, true, 0, "address"});
  coordinator->agent_lost(1);
  const std::vector<Reply> replies = got<Reply>(0);
  EXPECT_EQ(replies.at(0).ticket + " " + replies.at(0).data, "a address");
  EXPECT_FALSE(replies.at(1).ok);
}

TEST_F(ThreeNodes, ALookupWaitsUntilItsTimeIsUp) {
  coordinator->hear(0, Lookup{"early", {"port"}, true, 5});
  coordinator->hear(0, Lookup{"vain", {"other"}, true, 5});
  coordinator->hear(1, Publish{"p", {{"port", "value", {0, 2}}}});
  for (const auto& timer : timers) timer();
  const std::vector<Reply> replies = got<Reply>(0);
  ASSERT_EQ(replies.size(), 2U);
  EXPECT_EQ(replies[0].names.at(0).value, "value");
  EXPECT_FALSE(replies[1].ok);
}

TEST_F(ThreeNodes, ASpawnStartsAnAgentAndWaitsForAll) {
  spawn(2);
  EXPECT_THAT(started, ElementsAre(2));
  join({2});
  const World world = got<Prepare>(2).at(0).world;
  EXPECT_THAT(world.layout.ranks_on(2), ElementsAre(0, 1));
  EXPECT_EQ(world.programs.at(0).directory, "/work");
  for (const int agent : {2, 0}) prepared(agent);
  EXPECT_THAT(got<Commit>(2), IsEmpty());
  prepared(1);
  EXPECT_TRUE(got<Commit>(2).at(0).starts);
  EXPECT_EQ(got<Reply>(0).at(0).number, 1);
}

TEST_F(ThreeNodes, ASpawnThatOneNodeCannotPrepareStartsNowhere) {
  spawn(2, "n0:1,n1:1");
  prepared(0);
  prepared(1, false);
  EXPECT_FALSE(got<Commit>(0).at(0).starts);
  EXPECT_FALSE(got<Reply>(0).at(0).ok);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("no file")));
}

TEST_F(ThreeNodes, ASpawnFailsIfItsAgentNeverComesAndMayBeTriedAgain) {
  spawn(1);
  for (const int agent : {0, 1}) prepared(agent);
  coordinator->agent_lost(2);
  EXPECT_FALSE(got<Reply>(0).at(0).ok);
  started.clear();
  spawn(1);
  EXPECT_THAT(started, ElementsAre(2));
}

TEST_F(ThreeNodes, ASpawnOnAnUnknownHostNamesIt) {
  spawn(1, "elsewhere");
  EXPECT_FALSE(got<Reply>(0).at(0).ok);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("elsewhere")));
}

TEST_F(ThreeNodes, OnlyMpirunGivesOrders) {
  EXPECT_FALSE(coordinator->hear(0, Close{}));
  EXPECT_FALSE(coordinator->hear(0, Commit{}));
  EXPECT_FALSE(coordinator->hear(0, Spawn{"s", {3, 0}}));
}

// Agents that each work through a script, one request at a time, in an order that the seed draws.
// Messages keep their order on each link, as on a socket.
class RandomRun : Cluster {
 public:
  explicit RandomRun(unsigned seed) : Cluster(5, used), random_(seed), agents_(5) {
    for (int agent = 0; agent < used; ++agent) {
      agents_[agent].is_coming = true;
      agents_[agent].ranks = {{0, 2 * agent}, {0, 2 * agent + 1}};
    }
    for (int round = 0; round < 4; ++round) write_round(round);
  }

  void run() {
    for (int idle = 0; idle < 200;) {
      for (const int agent : std::exchange(started, {})) agents_[agent].is_coming = true;
      idle = step(draw(5)) ? 0 : idle + 1;
    }
    for (const Agent& agent : agents_) {
      EXPECT_TRUE(agent.script.empty() && agent.awaited.empty()) << "a request is unanswered";
      EXPECT_EQ(agent.closes, agent.has_joined ? 1 : 0);
    }
    for (const auto& [ticket, results] : fences_) {
      ASSERT_EQ(results.size(), std::size_t{used});
      EXPECT_THAT(results, testing::Each(results.front()));
      EXPECT_THAT(results.front().second, testing::UnorderedElementsAre('0', '1', '2'));
      EXPECT_TRUE(numbers_.insert(results.front().first).second) << "a number is used twice";
    }
  }

 private:
  static constexpr int used = 3;

  struct Agent {
    bool is_coming = false;
    bool has_joined = false;
    std::deque<Message> script;
    std::deque<Message> outbox;
    std::string awaited;
    std::map<int, World> worlds;
    std::vector<RankId> ranks;
    int closes = 0;
  };

  int draw(int bound) { return static_cast<int>(random_() % bound); }

  void write_round(int round) {
    const std::string tag = std::to_string(round);
    agents_[draw(used)].script.emplace_back(Publish{"publish" + tag, {{tag, tag}}});
    for (int agent = 0; agent < used; ++agent) {
      std::deque<Message>& script = agents_[agent].script;
      if (draw(2) == 0) script.emplace_back(Lookup{"lookup" + tag, {tag}, true});
      if (draw(2) == 0) script.emplace_back(Fetch{"fetch" + tag, {0, draw(2 * used)}});
      if (draw(3) == 0) script.emplace_back(Spawn{"spawn" + tag, {0, 2 * agent}, {{1 + draw(3)}}});
      script.emplace_back(Enter{"fence" + tag, everybody, std::to_string(agent)});
    }
  }

  bool step(int index) {
    Agent& agent = agents_[index];
    if (!agent.has_joined) {
      if (agent.is_coming) coordinator->agent_joined(index);
      return agent.has_joined = agent.is_coming;
    }
    const int choice = draw(3);
    if (choice == 0 && !inboxes[index].empty()) {
      std::visit([&](const auto& message) { take(index, message); }, pop(inboxes[index]));
    } else if (choice == 1 && !agent.outbox.empty()) {
      EXPECT_TRUE(coordinator->hear(index, pop(agent.outbox)));
    } else if (choice == 2 && agent.awaited.empty() && !agent.script.empty()) {
      agent.awaited = "a reply";
      agent.outbox.push_back(pop(agent.script));
    } else if (choice == 2 && agent.awaited.empty() && !agent.ranks.empty()) {
      coordinator->rank_ended(index, agent.ranks.back(), false);
      agent.ranks.pop_back();
    } else {
      return false;
    }
    return true;
  }

  static Message pop(std::deque<Message>& queue) {
    Message message = std::move(queue.front());
    queue.pop_front();
    return message;
  }

  void take(int index, const Reply& reply) {
    EXPECT_FALSE(std::exchange(agents_[index].awaited, "").empty()) << "nobody asked";
    EXPECT_TRUE(reply.ok || reply.ticket.starts_with("spawn")) << reply.ticket;
    if (reply.ticket.starts_with("fence"))
      fences_[reply.ticket].emplace_back(reply.number, reply.data);
  }

  void take(int index, const Fetch& fetch) {
    EXPECT_EQ(fetch.rank.rank / 2, index);
    agents_[index].outbox.emplace_back(Reply{fetch.ticket});
  }

  void take(int index, const Prepare& order) {
    EXPECT_TRUE(agents_[index].worlds.emplace(order.world.index, order.world).second);
    agents_[index].outbox.emplace_back(Reply{order.ticket, draw(12) > 0, 0, "failure"});
  }

  void take(int index, const Commit& order) {
    Agent& agent = agents_[index];
    EXPECT_EQ(agent.closes, 0);
    if (!order.starts) return;
    for (const int rank : agent.worlds.at(order.world).layout.ranks_on(index))
      agent.ranks.push_back({order.world, rank});
  }

  void take(int index, const Close& /*order*/) {
    ++agents_[index].closes;
    for (const Agent& agent : agents_) EXPECT_THAT(agent.ranks, IsEmpty());
  }

  template <typename Request>
  void take(int /*index*/, const Request& /*request*/) {
    ADD_FAILURE() << "an agent was sent a request";
  }

  std::mt19937 random_;
  std::vector<Agent> agents_;
  std::map<std::string, std::vector<std::pair<int, std::string>>> fences_;
  std::set<int> numbers_;
};

TEST(Coordinator, InAnyOrderEachRequestIsAnsweredOnceAndTheAgentsCloseLast) {
  for (unsigned seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomRun(seed).run();
  }
}

// However deaths and entries are shuffled, no living node is left in a fence.
TEST(Coordinator, WhereTheLaunchGoesOnNoDeathLeavesAFenceWaiting) {
  for (unsigned seed = 0; seed < 300 && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    Cluster cluster(4, 4);
    cluster.join({0, 1, 2, 3});
    std::vector<std::function<void()>> events;
    std::vector<int> living;
    for (int agent = 0; agent < 4; ++agent) {
      const int deaths = static_cast<int>(random() % 3);
      for (int rank = 2 * agent; rank < 2 * agent + deaths; ++rank)
        events.emplace_back([&, agent, rank] {
          cluster.coordinator->rank_ended(agent, {0, rank}, true);
        });
      if (deaths == 2) continue;
      living.push_back(agent);
      events.emplace_back([&, agent] { cluster.coordinator->hear(agent, Enter{"f", everybody}); });
    }
    std::shuffle(events.begin(), events.end(), random);
    for (const auto& event : events) event();
    for (const int agent : living) {
      ASSERT_EQ(cluster.got<Reply>(agent).size(), 1U) << seed;
      EXPECT_EQ(cluster.got<Reply>(agent)[0].ok, living.size() == 4) << seed;
    }
  }
}

}  // namespace
}  // namespace instep::wireup
