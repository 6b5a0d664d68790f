#pragma once

#include <compare>
#include <utility>

#include "model/environment.h"
#include "model/layout.h"

namespace instep {

// World 0 is the one that was launched. Each MPI_Comm_spawn adds the next.
struct RankId {
  int world = 0;
  int rank = 0;
  auto operator<=>(const RankId&) const = default;
};

// One program of a world. Its position is its ranks' MPI_APPNUM.
struct Program {
  int count = 0;
  std::vector<std::string> argv;
  std::string directory;                 // empty: the launcher's, or for a spawn the parent's
  std::vector<std::string> search_path;  // searched before PATH
  std::vector<Variable> variables;
  Inheritance inheritance;
  int umask = -1;                   // -1: the launcher's
  bool may_lack_directory = false;  // on a node without it, the ranks start at home
  std::string host;                 // that a spawn asks for; empty: any
  bool operator==(const Program&) const = default;
};

// The position of the program that `rank` runs.
inline std::size_t program_of(const std::vector<Program>& programs, int rank) {
  std::size_t index = 0;
  while (index + 1 < programs.size() && rank >= programs[index].count)
    rank -= programs[index++].count;
  return index;
}

using Pairs = std::vector<std::pair<std::string, std::string>>;

// An MPI_COMM_WORLD.
struct World {
  int index = 0;
  std::vector<Program> programs;
  Layout layout;
  bool oversubscribed = false;
  std::optional<RankId> parent;  // that spawned it
  Pairs preset;                  // for its PMI store: how to reach the parent
};

}  // namespace instep
