// The nodes' addresses, as far as they decide which interfaces MPI may use.
#pragma once

#include <string>
#include <vector>

namespace instep {

// One that is up, other than loopback.
struct NetworkInterface {
  std::string name;
  std::vector<std::string> addresses;  // without IPv6's own for the link
  int megabits = 0;                    // in a second; 0: unknown
};

// An address that two nodes of a launch both have, as a container bridge gives them.
struct DuplicateAddress {
  std::string address;
  std::string interface;  // on the first node
  std::string first_node;
  std::string second_node;
};

}  // namespace instep
