#pragma once

#include <unordered_map>

#include "model/facts.h"

namespace instep::slurm {

// The same for all the ways of writing one host: any case, with or without its domain.
std::string host_key(std::string_view name);

// The way from a name in a host list to the place of its node in the job.
class NodeNames {
 public:
  // Knows the job's nodes by what slurm.conf says of them, and this host by all its names.
  explicit NodeNames(const Facts& facts);

  // The first node to get a name keeps it.
  void add(std::string_view name, int node);

  // In a job, a node's name on another network also counts: n1-ib0, n1ib.
  std::optional<int> find(std::string_view name) const;

 private:
  std::unordered_map<std::string, int> nodes_;
  bool in_job_;
};

}  // namespace instep::slurm
