#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "model/environment.h"
#include "model/library.h"

namespace instep::mpirun {

// The line that `syslog = yes` asks for. Whoever learns a field fills it in. Arguments, variables
// and the texts of refusals may hold secrets, so none of them is logged.
class SiteRecord {
 public:
  explicit SiteRecord(const Environment& environment);

  std::string outcome = "refused";  // or "launched", or "bypassed"
  std::string step;
  std::string program;
  MpiLibrary library;
  std::string route;
  std::string reason;  // for the route, or what was refused
  int nodes = 0;
  int ranks = 0;

  // For a command that is no launch.
  void discard() { is_written_ = true; }

  // Logs the line, once. No status: this process becomes another, and does not see the end.
  void write(std::optional<int> status);

 private:
  const Environment& environment_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool is_written_ = false;
};

}  // namespace instep::mpirun
