#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <set>

#include "channel/messages.h"
#include "stacks/merge/merging.h"

namespace instep::run {

// Asks every agent where its ranks are, and merges what comes in time.
class StackQueries {
 public:
  using Reply = std::function<void(const StackReport&)>;
  struct Actions {
    std::function<void(const channel::Order&)> order_all;
    std::function<void(std::chrono::milliseconds, std::function<void()>)> after;
    Reply last_look;  // gets the stacks that the agents took unasked
  };

  StackQueries(int size, Actions actions) : size_(size), actions_(std::move(actions)) {}

  void agent_joined(int agent) { agents_.insert(agent); }
  void agent_left(int agent, bool is_lost = false);
  void hear(int agent, const channel::report::Answer& answer);

  // Replies once.
  void ask(const StackQuery& query, Reply reply);

 private:
  struct Open {
    std::set<int> awaited;
    Reply reply;
    stacks::Merger merger;
  };

  void close(int ticket);

  int size_;
  Actions actions_;
  std::set<int> agents_;
  std::map<int, Open> open_;
  int last_ticket_ = channel::last_look_ticket;
  bool has_last_look_ = false;
  bool has_lost_agent_ = false;
};

}  // namespace instep::run
