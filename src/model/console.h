#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "model/limits.h"

namespace instep {

struct RankRange {
  int first = 0;
  int last = 0;
  bool operator==(const RankRange&) const = default;
};

constexpr RankRange all_ranks{0, limits::ranks};

inline bool contains(const std::vector<RankRange>& ranges, int rank) {
  return std::any_of(ranges.begin(), ranges.end(), [&](const RankRange& range) {
    return range.first <= rank && rank <= range.last;
  });
}

// What becomes of one of the ranks' two output streams. In both patterns:
//   %r  the rank                          %R  the rank, zero-padded as Open MPI pads file names
//   %g  the world, from 0 (spawn adds)    %j  the world, from 1
//   %h  the node's name                   %p  the node's index
//   %t  seconds since the launch          %T  the time as ctime writes it
//   %P  the rank's process id             %L  the launcher's process id
//   %H  the launch node's name            %%  a percent sign
struct StreamFormat {
  std::string prefix;      // put before each line
  std::string file;        // empty: no file. Missing directories are made.
  bool to_console = true;  // false: only the file gets it
  bool operator==(const StreamFormat&) const = default;
};

struct Console {
  std::vector<RankRange> input_ranks{{0, 0}};  // who reads standard input
  StreamFormat out;
  StreamFormat err;
  bool merge_err_into_out = false;
  std::optional<int> only_rank;  // drop the output of all others
  bool operator==(const Console&) const = default;
};

}  // namespace instep
