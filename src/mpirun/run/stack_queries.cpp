// Keeps each open question until its last answer, or its deadline.
#include "mpirun/run/stack_queries.h"

namespace instep::run {

void StackQueries::ask(const StackQuery& query, Reply reply) {
  const int ticket = ++last_ticket_;
  open_[ticket] = {agents_, std::move(reply)};
  if (agents_.empty()) return close(ticket);
  actions_.after(longest_stack_query, [this, ticket] { close(ticket); });
  actions_.order_all(channel::order::QueryStacks{ticket, query});
}

void StackQueries::hear(int agent, const channel::report::Answer& answer) {
  const auto open = open_.find(answer.ticket);
  if (open == open_.end() || open->second.awaited.erase(agent) == 0) return;
  open->second.merger.add(answer.ranks);
  if (open->second.awaited.empty()) close(answer.ticket);
}

void StackQueries::agent_left(int agent) {
  agents_.erase(agent);
  std::vector<int> tickets;
  for (const auto& open : open_) tickets.push_back(open.first);
  for (const int ticket : tickets) hear(agent, {ticket});
}

void StackQueries::close(int ticket) {
  if (const auto open = open_.extract(ticket))
    open.mapped().reply(open.mapped().merger.result(size_, stacks::no_answer));
}

}  // namespace instep::run
