#pragma once

#include <ctime>

#include "channel/messages.h"
#include "mpirun/plan/plan.h"
#include "mpirun/run/output_writer.h"
#include "os/own_process.h"

namespace instep::run {

constexpr long long microseconds_per_second = 1'000'000;

// Puts the prefix before each of the ranks' lines, and says where it goes. It remembers nothing of
// a rank unless that has files of its own.
class LineFormatter {
 public:
  LineFormatter(const Console& console, const Plan& plan, OutputWriter& writer)
      : console_(console), plan_(plan), writer_(writer) {
    int position = 0;
    for (const PlannedNode& node : plan.nodes) {
      positions_.push_back(position);
      position += node.ranks > 0 ? 1 : 0;
    }
  }

  void observe(int agent, const channel::report::Started& started) {
    world_numbers_.emplace(started.rank.world, world_numbers_.size());
    if (!is_shown(started.rank)) return;
    for (const bool is_err : {false, true}) {
      const std::string& pattern = (is_err ? console_.err : console_.out).file;
      if (pattern.empty() || (is_err && console_.merge_err_into_out)) continue;
      std::string& file = files_[started.rank][is_err ? 1 : 0];
      file = expand(pattern, started.rank, started.pid, agent);
      writer_.write(file, is_err, {});  // which creates it
    }
  }

  void observe(int agent, const channel::report::Output& output) {
    if (!is_shown(output.rank)) return;
    const StreamFormat& format = output.is_err ? console_.err : console_.out;
    std::string_view bytes = output.bytes;
    if (!format.prefix.empty()) {
      const std::string prefix = expand(format.prefix, output.rank, output.pid, agent);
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
      writer_.write(files_[output.rank][output.is_err ? 1 : 0], output.is_err, bytes);
    if (format.to_console) writer_.write({}, output.is_err, bytes);
  }

 private:
  bool is_shown(RankId rank) const { return console_.only_rank.value_or(rank.rank) == rank.rank; }

  std::string expand(std::string_view pattern, RankId rank, int pid, int agent) {
    const auto meaning = [&](char escape) -> std::string {
      switch (escape) {
        case 'r':
          return std::to_string(rank.rank);
        case 'R':
          return fmt::format("{:0{}}", rank.rank, std::to_string(ranks_).size());
        case 'g':
          return std::to_string(world_numbers_[rank.world]);
        case 'j':
          return std::to_string(world_numbers_[rank.world] + 1);
        case 'h':
          return plan_.nodes[agent].name;
        case 'p':
          return std::to_string(positions_[agent]);
        case 'P':
          return std::to_string(pid);
        case 'L':
          return std::to_string(pid_);
        case 'H':
          return host_;
        case 'T': {
          const std::time_t now = os::microseconds_now() / microseconds_per_second;
          char text[32];
          const std::string line = ctime_r(&now, text);
          return line.substr(0, line.find('\n'));
        }
        case 't': {
          const long long elapsed = os::microseconds_now() - start_time_;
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

  const Console& console_;
  const Plan& plan_;
  OutputWriter& writer_;
  int ranks_ = plan_.spec.layout.size();
  int pid_ = getpid();
  std::string host_ = os::host_name();
  long long start_time_ = os::microseconds_now();
  std::vector<int> positions_;  // of each agent's node, among those with ranks
  std::map<RankId, std::array<std::string, 2>> files_;
  std::map<int, int> world_numbers_{{0, 0}};  // in the order of their starts
  std::string prefixed_;
};

}  // namespace instep::run
