// Each thing that instep does only because of a fault in other software. The planner chooses a
// launch's quirks from the table, and the code that carries one out asks is_on().
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "model/launch_spec.h"

namespace instep {

struct Facts;

// In the order of the table.
enum class Quirk {
  pmix_relay,
  pmix_universe,
  pmix_locality,
  pmix_hash,
  pmix_security,
  pmix_node_ids,
  ring_fence,
  pmi2_answers,
  pmi2_line_length,
  prrte_padding,
  prrte_model,
  prrte_inherit,
  mpich_segments,
  uncounted_gpus,
  frequency_mask,
  step_retry,
  sleeping_srun,
  dead_ends,
};

namespace quirks {

// 22.05.8 is {22, 5, 8}. All zero: unknown.
using Version = std::array<int, 3>;

// Whose versions a row names. Only a node knows PMIx's, so the code there asks covers().
enum class Software { slurm, library, pmix };

struct Versions {
  Software software = Software::slurm;
  Version first{};
  // The first that is left alone. All zero: none is known to be mended, and the quirk does no harm
  // to one that is. A quirk with an end is not used on an unknown version.
  Version end{};
};

struct Row {
  Quirk quirk;
  std::string_view name;  // as workaround_off takes it
  Versions versions;
  bool (*concerns)(const Facts& facts, const LaunchSpec& spec);
  std::string_view action;  // follows "instep"
  std::string_view fault;
  std::string_view test;    // the name of one that shows it at work
  std::string_view report;  // upstream's; empty: none is known
};

std::span<const Row> rows();

// From "5.0.8", or "4.2.2rc1".
Version version_of(std::string_view text);

bool covers(Quirk quirk, const Version& version);

// "PMIx from 3.1 before 7.1".
std::string describe(const Versions& versions);

// Whether Slurm's PMIx plugin must be left to its tree fence in this launch.
bool lacks_ring_fence(const Facts& facts, const LaunchSpec& spec, bool mends_node_ids);

// Whether the launch would use it if no setting turned it off. Ask once the shape is chosen, and
// the rows before it.
bool is_needed(const Row& row, const Facts& facts, const LaunchSpec& spec);

constexpr unsigned long long bit_of(Quirk quirk) { return 1ULL << static_cast<unsigned>(quirk); }

}  // namespace quirks

inline bool is_on(const LaunchSpec& spec, Quirk quirk) {
  return (spec.quirks & quirks::bit_of(quirk)) != 0;
}

}  // namespace instep
