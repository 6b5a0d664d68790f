#include "launcher/inquiries.h"

namespace instep::launcher {

void Inquiries::ask(const Inquiry& inquiry, Reply reply) {
  const int ticket = ++last_ticket_;
  open_[ticket] = {agents_, std::move(reply)};
  if (agents_.empty()) return close(ticket);
  actions_.after(longest_inquiry, [this, ticket] { close(ticket); });
  actions_.order_all(channel::order::Inquire{ticket, inquiry});
}

void Inquiries::hear(int agent, const channel::report::Answer& answer) {
  const auto open = open_.find(answer.ticket);
  if (open == open_.end() || open->second.awaited.erase(agent) == 0) return;
  open->second.merger.add(answer.ranks);
  if (open->second.awaited.empty()) close(answer.ticket);
}

void Inquiries::agent_left(int agent) {
  agents_.erase(agent);
  std::vector<int> tickets;
  for (const auto& open : open_) tickets.push_back(open.first);
  for (const int ticket : tickets) hear(agent, {ticket});
}

void Inquiries::close(int ticket) {
  if (const auto open = open_.extract(ticket))
    open.mapped().reply(open.mapped().merger.result(size_, stacks::no_answer));
}

}  // namespace instep::launcher
