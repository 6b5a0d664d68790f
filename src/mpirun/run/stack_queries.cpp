// Keeps each open question until its last answer, or its deadline.
#include "mpirun/run/stack_queries.h"

namespace instep::run {

void StackQueries::ask(const StackQuery& query, Reply reply) {
  const int ticket = ++last_ticket_;
  open_[ticket] = {agents_, std::move(reply)};
  if (agents_.empty()) return close(ticket);
  actions_.after(longest_stack_query + std::chrono::milliseconds(query.watch_milliseconds),
                 [this, ticket] { close(ticket); });
  actions_.order_all(channel::order::QueryStacks{ticket, query});
}

void StackQueries::hear(int agent, const channel::report::Answer& answer) {
  if (answer.ticket == channel::last_look_ticket && !std::exchange(has_last_look_, true)) {
    open_[answer.ticket] = {agents_, actions_.last_look};
    actions_.after(longest_stack_query, [this] { close(channel::last_look_ticket); });
  }
  const auto open = open_.find(answer.ticket);
  if (open == open_.end() || open->second.awaited.erase(agent) == 0) return;
  open->second.merger.add(answer.ranks);
  if (open->second.awaited.empty()) close(answer.ticket);
}

void StackQueries::agent_left(int agent, bool is_lost) {
  has_lost_agent_ |= is_lost;
  agents_.erase(agent);
  std::vector<int> tickets;
  for (const auto& open : open_) tickets.push_back(open.first);
  for (const int ticket : tickets) hear(agent, {ticket});
}

void StackQueries::close(int ticket) {
  const auto open = open_.extract(ticket);
  if (!open) return;
  const auto& [awaited, reply, merger] = open.mapped();
  // A signal may have reached a node's ranks before their agent could look.
  const bool is_whole = awaited.empty() && !has_lost_agent_ && ticket != channel::last_look_ticket;
  reply(merger.result(size_, is_whole ? has_ended : stacks::no_answer));
}

}  // namespace instep::run
