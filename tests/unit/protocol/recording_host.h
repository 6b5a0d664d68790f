#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>
#include <vector>

#include "model/wireup.h"

namespace instep {

// Writes down what a wire-up service reports, as "finalized 0.1".
struct RecordingHost : WireupHost {
  void initialized(RankId rank) override { note("initialized", rank); }
  void finalized(RankId rank) override { note("finalized", rank); }
  void aborted(RankId rank, int status) override { note(fmt::format("aborted({})", status), rank); }
  void misbehaved(RankId rank, const Error& error) override { note(error.what(), rank); }
  void show_help(const HelpMessage& help) override {
    reports.push_back(help.topic + ": " + help.text);
  }
  int spawn(RankId, std::vector<Program> programs) override { return on_spawn(programs); }

  void note(const std::string& what, RankId rank) {
    reports.push_back(fmt::format("{} {}.{}", what, rank.world, rank.rank));
  }

  std::vector<std::string> reports;
  std::function<int(const std::vector<Program>&)> on_spawn;
};

inline World world_of(int index, const std::vector<Program>& programs) {
  World world{index, programs, 0, 9};
  for (const Program& program : programs) world.size += program.count;
  return world;
}

}  // namespace instep
