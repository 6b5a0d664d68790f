#pragma once

#include <string>
#include <vector>

#include "model/request.h"

namespace instep::doctor {

// What the doctor sees on one node. An empty field has nothing to tell.
struct NodeReport {
  std::string name;
  std::string locked_kilobytes;  // the hard limit; empty: unlimited
  std::string rdma_devices;
  std::string rdma_trouble;
  std::string directory_trouble;
  std::string missing_program;
  std::string missing_libraries;
  std::string library;  // the title of the MPI that the program loads there
  std::string reach_trouble;
  bool operator==(const NodeReport&) const = default;
};

// Looks at this node. Each of `programs` has an absolute directory.
NodeReport examine_node(const std::vector<Segment>& programs, const Environment& environment);

}  // namespace instep::doctor
