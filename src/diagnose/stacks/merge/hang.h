// Judges from the merged stacks whether a launch hangs, and why.
#pragma once

#include <optional>

#include "diagnose/stacks/merge/stacks.h"

namespace instep::stacks {

// The last line of a traceback that a rank printed.
struct PythonException {
  int world = 0;
  int rank = 0;
  std::string text;
};

struct HangVerdict {
  Hang kind = Hang::unknown;
  std::string text;  // the first line stands alone
};

HangVerdict judge_hang(const std::vector<StackGroup>& groups,
                       const std::optional<PythonException>& exception = {});

// Whether that rank waits in MPI_Finalize or has ended.
bool has_left(const std::vector<StackGroup>& groups, const PythonException& exception);

// The stacks as a tree under `heading`, and then the verdict, for standard error.
std::string hang_report(const std::string& heading, const StackReport& stacks,
                        const HangVerdict& verdict);

}  // namespace instep::stacks
