#include "slurm/node_names.h"

namespace instep::slurm {
namespace {

std::string folded_name(std::string_view name) {
  return lower(name.substr(0, name.size() - name.ends_with('.')));
}

// "n1" for "n1-ib0", "n1_opa" or "n1ib"; else empty.
std::string_view without_network(std::string_view key) {
  const std::string_view named = key.substr(0, key.find_last_not_of("0123456789") + 1);
  const std::string_view stem =
      named.substr(0, named.find_last_not_of("abcdefghijklmnopqrstuvwxyz") + 1);
  if (stem == named) return {};
  return stem.substr(0, stem.size() - (stem.ends_with('-') || stem.ends_with('_')));
}

}  // namespace

std::string host_key(std::string_view name) {
  const bool is_address =
      name.find_first_not_of("0123456789.") == std::string_view::npos || contains(name, ':');
  return folded_name(is_address ? name : name.substr(0, name.find('.')));
}

NodeNames::NodeNames(const Facts& facts) : in_job_(facts.job.has_value()) {
  if (!in_job_) add(facts.machine.name, 0);
  const int count = in_job_ ? static_cast<int>(facts.job->nodes.size()) : 0;
  for (int node = 0; node < count; ++node) nodes_[folded_name(facts.job->nodes[node].name)] = node;
  for (const auto name : {&JobNode::name, &JobNode::host_name, &JobNode::address}) {
    for (int node = 0; node < count; ++node) add(facts.job->nodes[node].*name, node);
  }
  // From a login node, "localhost" can only mean the job's first node.
  const auto here = nodes_.find(host_key(facts.machine.name));
  const int local = here == nodes_.end() ? 0 : here->second;
  if (here != nodes_.end()) {
    for (const std::string& alias : facts.machine.addresses) add(alias, local);
  }
  for (const auto& [alias, name] : facts.machine.aliases) {
    if (const auto node = find(name)) nodes_.emplace(folded_name(alias), *node);
  }
  for (const char* alias : {"localhost", "127.0.0.1", "::1"}) add(alias, local);
}

void NodeNames::add(std::string_view name, int node) {
  if (name.empty()) return;
  nodes_.emplace(folded_name(name), node);
  nodes_.emplace(host_key(name), node);
}

std::optional<int> NodeNames::find(std::string_view name) const {
  auto found = nodes_.find(folded_name(name));
  if (found == nodes_.end()) found = nodes_.find(host_key(name));
  if (found == nodes_.end() && in_job_)
    found = nodes_.find(std::string(without_network(host_key(name))));
  return found == nodes_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace instep::slurm
