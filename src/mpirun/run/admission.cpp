// Finds a caller's node by its rank or its name.
#include "mpirun/run/admission.h"

namespace instep::run {

Admission::Admission(const Facts& facts, const Plan& plan) : plan_(plan) {
  for (int node = 0; node < std::ssize(plan.nodes); ++node) {
    is_awaited_.push_back(plan.nodes[node].has_agent);
    if (!is_awaited_.back()) continue;
    ++awaited_;
    by_name_[plan.nodes[node].name] = node;
    if (facts.job && !facts.job->nodes[node].host_name.empty()) {
      by_name_.emplace(facts.job->nodes[node].host_name, node);
    }
  }
}

std::optional<int> Admission::node_named(std::string_view name) const {
  auto found = by_name_.find(name);
  if (found != by_name_.end()) return found->second;
  // Open MPI drops the domain.
  const std::string in_domain = std::string(name) + ".";
  found = by_name_.lower_bound(in_domain);
  if (found != by_name_.end() && found->first.starts_with(in_domain)) return found->second;
  return std::nullopt;
}

std::optional<int> Admission::admit(const channel::Hello& hello) {
  const Layout& layout = plan_.spec.layout;
  std::optional<int> node = hello.rank >= 0 && hello.rank < layout.size()
                                ? layout.node_of(hello.rank)
                                : node_named(hello.node);
  // A host that has only spawned ranks may call itself otherwise than the host list does.
  for (int other = 0; !node && !plan_.spec.in_job && other < std::ssize(plan_.nodes); ++other) {
    if (is_awaited_[other] && plan_.nodes[other].ranks == 0) node = other;
  }
  if (!node || !is_awaited_[*node]) return std::nullopt;
  is_awaited_[*node] = false;
  --awaited_;
  return node;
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
