#pragma once

#include <set>

#include "channel/messages.h"
#include "diagnose/stacks/merge/merging.h"

namespace instep::stacks {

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

  void agent_left(int agent, bool is_lost = false) {
    has_lost_agent_ |= is_lost;
    agents_.erase(agent);
    const auto tickets = map_list(open_, [](const auto& open) { return open.first; });
    for (const int ticket : tickets) hear(agent, {ticket});
  }

  void hear(int agent, const channel::report::Answer& answer) {
    if (answer.ticket == channel::last_look_ticket && !std::exchange(has_last_look_, true)) {
      open_[answer.ticket] = {agents_, actions_.last_look};
      actions_.after(longest_stack_query, [this] { close(channel::last_look_ticket); });
    }
    const auto open = open_.find(answer.ticket);
    if (open == open_.end() || open->second.awaited.erase(agent) == 0) return;
    open->second.merger.add(answer.ranks);
    if (open->second.awaited.empty()) close(answer.ticket);
  }

  // Replies once.
  void ask(const StackQuery& query, Reply reply) {
    const int ticket = ++last_ticket_;
    open_[ticket] = {agents_, std::move(reply)};
    if (agents_.empty()) return close(ticket);
    actions_.after(longest_stack_query + std::chrono::milliseconds(query.watch_milliseconds),
                   [this, ticket] { close(ticket); });
    actions_.order_all(channel::order::QueryStacks{ticket, query});
  }

 private:
  struct Open {
    std::set<int> awaited;
    Reply reply;
    Merger merger;
  };

  void close(int ticket) {
    const auto open = open_.extract(ticket);
    if (!open) return;
    const auto& [awaited, reply, merger] = open.mapped();
    // A signal may have reached a node's ranks before their agent could look.
    const bool is_whole =
        awaited.empty() && !has_lost_agent_ && ticket != channel::last_look_ticket;
    reply(merger.result(size_, is_whole ? has_ended : no_answer));
  }

  int size_;
  Actions actions_;
  std::set<int> agents_;
  std::map<int, Open> open_;
  int last_ticket_ = channel::last_look_ticket;
  bool has_last_look_ = false;
  bool has_lost_agent_ = false;
};

}  // namespace instep::stacks
