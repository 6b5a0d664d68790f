#pragma once

#include "model/wireup.h"

namespace instep {

struct RefusingHost : WireupHost {
  void initialized(RankId) override {}
  void finalized(RankId) override {}
  void aborted(RankId, int) override {}
  void misbehaved(RankId, const Error&) override {}
  void show_help(const HelpMessage&) override {}
  int spawn(RankId, std::vector<Program>) override { return -1; }
};

}  // namespace instep
