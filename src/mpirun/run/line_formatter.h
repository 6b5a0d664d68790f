#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "channel/messages.h"
#include "model/console.h"

namespace instep::run {

// What a pattern's escapes stand for, apart from the rank's own.
struct PatternFacts {
  int ranks = 1;
  int launcher_pid = 0;
  std::string launch_node;
  std::function<long long()> microseconds_now;
};

// Where a rank runs.
struct Origin {
  std::string_view node;
  int position = 0;  // among the nodes with ranks
};

// Puts the prefix before each of the ranks' lines, and says where it goes. It remembers nothing of
// a rank unless that has files of its own.
class LineFormatter {
 public:
  // `file` is empty for the console's stream of the same kind. Empty bytes only create a file.
  using Write = std::function<void(const std::string& file, bool is_err, std::string_view bytes)>;

  LineFormatter(Console console, PatternFacts facts, Write write);

  void observe(const channel::report::Started& started, const Origin& origin);
  void observe(const channel::report::Output& output, const Origin& origin);

 private:
  bool is_shown(RankId rank) const { return console_.only_rank.value_or(rank.rank) == rank.rank; }
  std::string expand(std::string_view pattern, RankId rank, int pid, const Origin& origin);

  Console console_;
  PatternFacts facts_;
  Write write_;
  long long start_time_;
  std::map<RankId, std::array<std::string, 2>> files_;
  std::map<int, int> world_numbers_{{0, 0}};  // in the order of their starts
  std::string prefixed_;
};

}  // namespace instep::run
