#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "channel/messages.h"
#include "mpirun/plan/plan.h"

namespace instep::run {

// Which of the plan's nodes a caller speaks for. Each gets one agent, once.
class Admission {
 public:
  Admission(const Facts& facts, const Plan& plan);

  // The node of that name, by Slurm's name or the host's.
  std::optional<int> node_named(std::string_view name) const;

  // For a caller that has the key. None if it is not expected. Throws Error for another version.
  std::optional<int> admit(const channel::Hello& hello);

  bool is_complete() const { return awaited_ == 0; }

 private:
  const Plan& plan_;
  std::map<std::string, int, std::less<>> by_name_;
  std::vector<bool> is_awaited_;
  int awaited_ = 0;
};

// In a time that does not tell how much of the key was right.
bool is_right_key(std::string_view given, std::string_view key);

}  // namespace instep::run
