#pragma once

#include <ctime>

#include "channel/messages.h"
#include "model/request.h"

namespace instep::run {

constexpr long long microseconds_per_second = 1'000'000;

inline std::string calendar_time(long long microseconds) {
  const std::time_t seconds = microseconds / microseconds_per_second;
  char text[32];
  const std::string_view line = ctime_r(&seconds, text);
  return std::string(line.substr(0, line.find('\n')));
}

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

  LineFormatter(Console console, PatternFacts facts, Write write)
      : console_(std::move(console)),
        facts_(std::move(facts)),
        write_(std::move(write)),
        start_time_(facts_.microseconds_now()) {}

  void observe(const channel::report::Started& started, const Origin& origin) {
    world_numbers_.emplace(started.rank.world, world_numbers_.size());
    if (!is_shown(started.rank)) return;
    for (const bool is_err : {false, true}) {
      const std::string& pattern = (is_err ? console_.err : console_.out).file;
      if (pattern.empty() || (is_err && console_.merge_err_into_out)) continue;
      std::string& file = files_[started.rank][is_err ? 1 : 0];
      file = expand(pattern, started.rank, started.pid, origin);
      write_(file, is_err, {});
    }
  }

  void observe(const channel::report::Output& output, const Origin& origin) {
    if (!is_shown(output.rank)) return;
    const StreamFormat& format = output.is_err ? console_.err : console_.out;
    std::string_view bytes = output.bytes;
    if (!format.prefix.empty()) {
      const std::string prefix = expand(format.prefix, output.rank, output.pid, origin);
      prefixed_.clear();
      for (bool is_first = true; !bytes.empty(); is_first = false) {
        const std::string_view line = bytes.substr(0, std::min(bytes.find('\n'), bytes.size()) + 1);
        if (!is_first || !output.continues_line) prefixed_.append(prefix);
        prefixed_.append(line);
        bytes.remove_prefix(line.size());
      }
      bytes = prefixed_;
    }
    if (!format.file.empty())
      write_(files_[output.rank][output.is_err ? 1 : 0], output.is_err, bytes);
    if (format.to_console) write_({}, output.is_err, bytes);
  }

 private:
  bool is_shown(RankId rank) const { return console_.only_rank.value_or(rank.rank) == rank.rank; }

  std::string expand(std::string_view pattern, RankId rank, int pid, const Origin& origin) {
    const auto meaning = [&](char escape) -> std::string {
      switch (escape) {
        case 'r':
          return std::to_string(rank.rank);
        case 'R':
          return fmt::format("{:0{}}", rank.rank, std::to_string(facts_.ranks).size());
        case 'g':
          return std::to_string(world_numbers_[rank.world]);
        case 'j':
          return std::to_string(world_numbers_[rank.world] + 1);
        case 'h':
          return std::string(origin.node);
        case 'p':
          return std::to_string(origin.position);
        case 'P':
          return std::to_string(pid);
        case 'L':
          return std::to_string(facts_.launcher_pid);
        case 'H':
          return facts_.launch_node;
        case 'T':
          return calendar_time(facts_.microseconds_now());
        case 't': {
          const long long elapsed = facts_.microseconds_now() - start_time_;
          return fmt::format("{}.{:06}", elapsed / microseconds_per_second,
                             elapsed % microseconds_per_second);
        }
        default:
          return {escape};
      }
    };
    std::string text;
    for (std::size_t i = 0; i < pattern.size(); ++i) {
      text += pattern[i] == '%' && i + 1 < pattern.size() ? meaning(pattern[++i])
                                                          : std::string(1, pattern[i]);
    }
    return text;
  }

  Console console_;
  PatternFacts facts_;
  Write write_;
  long long start_time_;
  std::map<RankId, std::array<std::string, 2>> files_;
  std::map<int, int> world_numbers_{{0, 0}};  // in the order of their starts
  std::string prefixed_;
};

}  // namespace instep::run
