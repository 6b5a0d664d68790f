#pragma once

#include "mpirun/plan/plan.h"

namespace instep::explain {

// The text of --explain.
std::string explain(const Facts& facts, const Plan& plan, bool colour);

// One line of the drawing: a node, or a run of nodes that are used alike.
struct LayoutRow {
  std::string nodes;
  std::string picture;  // of one node's CPUs
  std::string caption;
};

// At most a dozen rows, whatever the size of the job.
std::vector<LayoutRow> draw_layout(const Plan& plan);

// What --display-allocation, --display-map and -print-rank-map print before the launch. Empty if
// the request has none of them.
std::string requested_displays(const Facts& facts, const Plan& plan);

// The text of --dry-run=json.
std::string to_json(const Facts& facts, const Plan& plan);

// The text of --dry-run: a POSIX shell script that starts the plan's ranks. Commands that need a
// running instep behind them are comments in it.
std::string to_shell_command(const Facts& facts, const Plan& plan);

}  // namespace instep::explain
