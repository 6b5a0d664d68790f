// Finds a caller's node by its name.
#include "mpirun/run/admission.h"

namespace instep::run {

Admission::Admission(const Plan& plan) : plan_(plan), is_awaited_(plan.nodes.size()) {
  for (int node = 0; node < std::ssize(plan.nodes); ++node) {
    by_name_[plan.nodes[node].name] = node;
    expect(node, plan.nodes[node].ranks > 0);
  }
}

void Admission::expect(int agent, bool is_expected) {
  awaited_ += int{is_expected} - int{is_awaited_[agent]};
  is_awaited_[agent] = is_expected;
}

std::optional<int> Admission::admit(const channel::Hello& hello) {
  const auto found = by_name_.find(hello.node);
  if (found == by_name_.end() || !is_awaited_[found->second]) return std::nullopt;
  expect(found->second, false);
  return found->second;
}

bool Admission::is_possible(const channel::Report& report) const {
  const auto rank_in = [](const auto& message) {
    if constexpr (requires { RankId(message.rank); }) {
      return message.rank;
    } else {
      return RankId{};
    }
  };
  const RankId id = std::visit(rank_in, report);
  return id.rank >= 0 && (id.world > 0 || (id.world == 0 && id.rank < plan_.spec.layout.size()));
}

}  // namespace instep::run
