// Which of the plan's nodes a caller speaks for. Each gets one agent, once.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "channel/messages.h"
#include "mpirun/plan/plan.h"

namespace instep::run {

class Admission {
 public:
  explicit Admission(const Plan& plan);

  // One more agent is on its way, or no longer is.
  void expect(int agent, bool is_expected);
  // None if it is not expected.
  std::optional<int> admit(const channel::Hello& hello);
  // From now on, none is.
  void close() { is_awaited_.assign(is_awaited_.size(), false); }

  // Whether a report names only a rank that there can be.
  bool is_possible(const channel::Report& report) const;

  bool is_complete() const { return awaited_ == 0; }

 private:
  const Plan& plan_;
  std::map<std::string, int, std::less<>> by_name_;
  std::vector<bool> is_awaited_;
  int awaited_ = 0;
};

}  // namespace instep::run
