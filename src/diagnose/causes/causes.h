// Why a launch failed: a table of causes, each stated only on evidence.
#pragma once

#include <span>

#include "diagnose/causes/evidence.h"

namespace instep::diagnose {

struct CauseRow {
  std::string_view name;
  // None unless the incident has the evidence for it.
  std::optional<Cause> (*judge)(const Incident&);
};

std::span<const CauseRow> cause_rows();

// Those that apply, in the table's order.
std::vector<Cause> judge_causes(const Incident& incident);

// The lines that follow the news of a crash: its frames, and what became of its core.
std::string crash_text(const Incident& incident);

}  // namespace instep::diagnose
