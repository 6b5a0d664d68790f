#include "mpirun/run/admission.h"

#include "model/text.h"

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
  if (hello.version != INSTEP_VERSION) {
    throw Error("the agent on " + quote(hello.node) + " is instep " + quote(hello.version) +
                    ", and mpirun is instep " INSTEP_VERSION,
                "install the same version at the same path on every node");
  }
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

bool is_right_key(std::string_view given, std::string_view key) {
  unsigned difference = given.size() != key.size() ? 1 : 0;
  for (std::size_t i = 0; i < key.size() && i < given.size(); ++i) {
    difference |= static_cast<unsigned char>(given[i] ^ key[i]);
  }
  return difference == 0;
}

}  // namespace instep::run
