// Each thing that instep does only because of a fault in other software. The planner chooses a
// launch's workarounds from the table, and the code that carries one out asks is_on().
#pragma once

#include <span>

#include "model/launch_spec.h"

namespace instep {

struct Facts;

// In the order of the table. Each has a test in tests/cluster/test_workarounds.py.
enum class Workaround {
  pmix_security,
  pmix3_packing,
  pmix_node_ids,
  ring_fence,
  pmi2_answers,
  pmi2_line_length,
  mpich_segments,
  uncounted_gpus,
  frequency_mask,
  step_retry,
  sleeping_srun,
  srun_sigterm,
  dead_ends,
};

namespace workarounds {

struct Row {
  Workaround workaround;
  std::string_view name;  // as workaround_off takes it
  // Ask once the route is chosen, and the rows before it.
  bool (*is_needed)(const Facts& facts, const LaunchSpec& spec);
  std::string_view action;  // follows "instep"
  std::string_view fault;
  std::string_view report;  // upstream's; empty: none is known
};

std::span<const Row> rows();

constexpr unsigned long long bit_of(Workaround workaround) {
  return 1ULL << static_cast<unsigned>(workaround);
}

}  // namespace workarounds

inline bool is_on(const LaunchSpec& spec, Workaround workaround) {
  return (spec.workarounds & workarounds::bit_of(workaround)) != 0;
}

}  // namespace instep
