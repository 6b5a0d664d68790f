#pragma once

#include <fmt/format.h>

#include <deque>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "model/overloaded.h"
#include "wireup/coordinator/coordinator.h"
#include "wireup/coordinator/service.h"

namespace instep {

inline World world_on_one_node(const std::vector<Program>& programs) {
  World world{0, programs};
  for (const Program& program : programs) world.layout.append(0, program.count);
  return world;
}

inline LocalWorld all_of(const World& world) { return {world, 0, world.layout.ranks_on(0)}; }

// The only node of a launch, with the real coordinator behind it. It writes down what a wire-up
// service reports, as "finalized 0.1".
class RecordingHost : public WireupHost {
 public:
  explicit RecordingHost(const std::vector<Program>& programs)
      : world(world_on_one_node(programs)),
        coordinator_(
            {[this](const auto&, wireup::Message order) { orders_.push_back(std::move(order)); },
             [this](auto delay, auto work) { timers.emplace(delay.count(), work); },
             {},
             [](const std::string&) {}},
            world, {9}) {
    coordinator_.agent_joined(0);
  }

  void initialized(RankId rank) override { note("initialized", rank); }
  void finalized(RankId rank) override { note("finalized", rank); }
  void aborted(RankId rank, int status) override { note(fmt::format("aborted({})", status), rank); }
  void misbehaved(RankId rank, const Error& error) override { note(error.what(), rank); }
  void show_help(const HelpMessage& help) override {
    reports.push_back(help.topic + ": " + help.text);
  }

  void ask(wireup::Message request, OnReply on_reply) override {
    const std::string ticket = std::to_string(waiting_.size());
    const auto fill_in = [&](auto& each) {
      if constexpr (requires { each.ticket; }) each.ticket = ticket;
    };
    std::visit(fill_in, request);
    waiting_[ticket] = std::move(on_reply);
    coordinator_.hear(0, std::move(request));
    deliver();
  }

  void deliver() {
    while (!orders_.empty()) {
      const wireup::Message order = std::move(orders_.front());
      orders_.pop_front();
      std::visit(
          Overloaded{[this](const wireup::Reply& reply) { waiting_.at(reply.ticket)(reply); },
                     [this](const wireup::Prepare& prepare) {
                       const bool ok = on_spawn(prepare.world);
                       coordinator_.hear(0, wireup::Reply{prepare.ticket, ok, 0, "refused"});
                     },
                     [](const auto& /*not for a service*/) {}},
          order);
    }
  }

  const World world;
  std::vector<std::string> reports;
  std::multimap<long long, std::function<void()>> timers;  // by their seconds
  std::function<bool(const World&)> on_spawn = [](const World&) { return false; };

 private:
  void note(const std::string& what, RankId rank) {
    reports.push_back(fmt::format("{} {}.{}", what, rank.world, rank.rank));
  }

  std::deque<wireup::Message> orders_;
  std::map<std::string, OnReply> waiting_;
  wireup::Coordinator coordinator_;
};

}  // namespace instep
