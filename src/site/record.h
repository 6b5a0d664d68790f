#pragma once

#include <chrono>
#include <set>

#include "mpirun/plan/plan.h"

namespace instep::site {

// A launch's line in the site's record. Whoever learns a field fills it in. Arguments and variables
// may hold secrets, so none of them is logged.
class SiteRecord {
 public:
  SiteRecord(const Settings& site, const Environment& environment)
      : site_(site), environment_(environment) {}

  struct Observation {
    std::string would = "unknown";  // or "launch", "refuse" or "bypass"
    std::vector<std::string> changes;
    int launchers_ranks = 0;           // 0: not known
    std::vector<std::string> removed;  // variables' names
    std::set<std::string> options;     // without their values
  };
  std::optional<Observation> observation;

  std::string outcome = "refused";  // or "launched", "bypassed" or "observed"
  std::string step;
  std::string program;
  MpiLibrary library;
  std::string route;
  std::string reason;               // for the route, or what was refused
  std::vector<std::string> causes;  // of a failure, by name
  int nodes = 0;
  int ranks = 0;

  // Its route and its size.
  void note(const Plan& plan);

  // For a command that is no launch.
  void discard() { is_written_ = true; }

  // Logs the line, once. No status: this process becomes another, and does not see the end.
  void write(std::optional<int> status);

 private:
  const Settings& site_;
  const Environment& environment_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool is_written_ = false;
};

// Prints what the lines of the site's record add up to. They are in these files and folders, or
// with none on standard input, among any other text.
int summarize_record(std::vector<std::string> paths);

}  // namespace instep::site
