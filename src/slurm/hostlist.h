#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace instep::slurm {

// "n[01-03,7],r[1-2]x[1-2] login" as its names, in order, repeats kept. Throws Error if it is
// malformed or past the limits, before it allocates for them.
std::vector<std::string> expand_hostlist(std::string_view list);

// The same without keeping the names.
std::size_t count_hostlist(std::string_view list);
void for_each_in_hostlist(std::string_view list,
                          const std::function<void(std::string_view)>& visit);

// The reverse, keeping the order.
std::string compress_hostlist(const std::vector<std::string>& names);

// The same for the names of those among `nodes` that are wanted.
template <typename Node, typename Wanted>
std::string hostlist_of(const std::vector<Node>& nodes, Wanted is_wanted) {
  std::vector<std::string> names;
  for (const Node& node : nodes) {
    if (std::invoke(is_wanted, node)) names.push_back(node.name);
  }
  return compress_hostlist(names);
}

// Slurm's counts for each node, "4(x2),2", as 4, 4, 2. Throws Error as above.
std::vector<int> expand_counts(std::string_view counts);

std::string compress_counts(const std::vector<int>& counts);

}  // namespace instep::slurm
