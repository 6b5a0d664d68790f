// The self-test's checks: each judges what one launch of its program showed.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/allocation.h"

namespace instep::self_test {

constexpr int input_bytes = 50'000;  // Hydra gives up on more than a pipe holds

// The program's modes, in the order in which they are run.
constexpr std::string_view stages[] = {"start", "streams", "exit", "abort", "hold", "spawn"};

struct Site {
  int ranks = 2;
  std::optional<Allocation> job;
  bool has_gpus = false;
  std::string why_no_suspend;  // empty: it can be tried
};

// One launch.
struct Trial {
  std::optional<int> status;  // none: it hung, and was ended
  std::string out;
  std::string err;
  double seconds = 0;
  std::optional<std::string> stacks;  // none: this launcher has no such command
};

struct Mark {
  enum class Kind { passed, failed, skipped };
  Kind kind = Kind::passed;
  std::string detail;
};

struct Check {
  std::string_view name;
  std::string_view stage;
  Mark (*judge)(const Site&, const Trial&);
};

std::span<const Check> checks();

// The lines that begin with "NAME=".
int count_lines(std::string_view text, std::string_view name);

}  // namespace instep::self_test
