#pragma once

#include <array>
#include <functional>
#include <vector>

#include "channel/messages.h"

namespace instep::run {

// Lets each agent send more of a stream once the launcher has passed on what it sent before.
class OutputCredit {
 public:
  using Grant = std::function<void(int agent, const channel::order::Credit&)>;

  OutputCredit(std::size_t agents, int window, Grant grant)
      : worth_granting_(window / 4), owed_(agents), grant_(std::move(grant)) {}

  void received(int agent, bool is_err, std::size_t bytes) {
    long long& owed = owed_[agent][is_err ? 1 : 0];
    const bool was_due = owed >= worth_granting_;
    owed += static_cast<long long>(bytes);
    if (!was_due && owed >= worth_granting_) due_[is_err ? 1 : 0].push_back(agent);
  }

  // The stream has room.
  void grant(bool is_err) {
    for (const int agent : std::exchange(due_[is_err ? 1 : 0], {})) {
      grant_(agent, {is_err, std::exchange(owed_[agent][is_err ? 1 : 0], 0)});
    }
  }

 private:
  long long worth_granting_;
  std::vector<std::array<long long, 2>> owed_;
  std::array<std::vector<int>, 2> due_;
  Grant grant_;
};

}  // namespace instep::run
