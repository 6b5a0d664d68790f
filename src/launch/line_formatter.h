#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "launch/messages.h"
#include "model/console.h"

namespace instep::launch {

// What a pattern's escapes stand for, apart from the rank's own.
struct PatternFacts {
  int ranks = 1;
  int launcher_pid = 0;
  std::string launch_node;
  std::vector<std::string> nodes;  // those with ranks, in order
  std::function<long long()> microseconds_now;
};

// Joins the ranks' output into whole lines, puts the prefix before each, and says where it goes.
class LineFormatter {
 public:
  // `file` is empty for the console's stream of the same kind. Empty bytes only create a file.
  using Write = std::function<void(const std::string& file, bool is_err, std::string_view bytes)>;

  LineFormatter(Console console, PatternFacts facts, Write write);

  void observe(const Event& event);

  // Writes the lines that were never ended.
  void finish();

 private:
  struct Stream {
    std::string file;
    std::string unended;
    bool in_line = false;  // the start of the current line is written, with its prefix
  };

  struct Source {
    long long pid = 0;
    std::string node;
    int node_index = 0;
    Stream out;
    Stream err;
  };

  void add(RankId rank, bool is_err, std::string_view bytes);
  void release(RankId rank, bool is_err);
  void emit(RankId rank, Source& source, bool is_err, std::string_view bytes);
  std::string expand(std::string_view pattern, RankId rank, const Source& source) const;

  Console console_;
  PatternFacts facts_;
  Write write_;
  long long start_time_;
  std::map<RankId, Source> sources_;
  std::map<std::string, int, std::less<>> node_indexes_;
  std::string prefixed_;
};

}  // namespace instep::launch
