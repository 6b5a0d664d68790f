// Finds the addresses that two of a launch's nodes both have.
#pragma once

#include "model/network.h"

namespace instep::run {

class AddressBook {
 public:
  void add(const std::string& node, const std::vector<NetworkInterface>& interfaces) {
    std::vector<DuplicateAddress> found;
    bool has_own = false;
    for (const NetworkInterface& each : interfaces) {
      for (const std::string& address : each.addresses) {
        const auto first =
            owners_.try_emplace(address, DuplicateAddress{address, each.name, node}).first;
        first->second.first_node == node ? void(has_own = true) : found.push_back(first->second);
      }
    }
    // With no address of its own it is another name for a host, and not another host.
    for (const DuplicateAddress& each : has_own ? found : std::vector<DuplicateAddress>()) {
      if (std::string& second = owners_[each.address].second_node; second.empty()) second = node;
    }
  }

  std::vector<DuplicateAddress> duplicates() const {
    std::vector<DuplicateAddress> all;
    for (const auto& [address, owners] : owners_) {
      if (!owners.second_node.empty()) all.push_back(owners);
    }
    return all;
  }

 private:
  std::map<std::string, DuplicateAddress> owners_;
};

}  // namespace instep::run
