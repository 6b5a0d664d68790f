// All that a plan was made from, so that it can be made again on another machine.
#pragma once

#include "model/error.h"
#include "mpirun/plan/plan.h"

namespace instep::replay {

struct Refusal {
  std::string message;
  std::string advice;
  int status = exit_status::refused;
  bool follows_plan = false;
  bool operator==(const Refusal&) const = default;
};

struct Report {
  std::string instep;                // the release that wrote it
  std::vector<std::string> outcome;  // of a replay by that release, in brief
  std::vector<std::string> command;  // the name that it was called by, and the arguments
  std::string launcher;              // the path that a dry run gives for that name
  std::string prefix;                // of the installation
  Environment files;                 // the text of each that the line or the settings read
  Facts facts;                       // but for those that the line and the settings give
  std::optional<Refusal> refusal;    // one that took the machine to find, such as a missing program
};

struct Replay {
  Facts facts;
  std::optional<Plan> plan;
  std::string explanation;
  std::optional<Refusal> refusal;

  std::vector<std::string> outcome() const;
};

Replay replay(const Report& report);

// Leaves only what a plan is known to need, and is harmless. `replayed` has what the line and the
// settings came to before that.
void withhold_private_parts(Report& report, const Facts& replayed);

constexpr std::size_t longest_report = std::size_t{16} << 20;

std::string to_text(const Report& report);
// Throws Error, which follows the file's name.
Report from_text(std::string_view text);

}  // namespace instep::replay
