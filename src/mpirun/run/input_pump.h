#pragma once

#include <unistd.h>

#include <set>

#include "mpirun/run/agent_server.h"
#include "os/streams.h"

namespace instep::run {

constexpr long long input_window = 1 << 18;

inline int count_readers(std::vector<RankRange> ranges, int ranks) {
  std::ranges::sort(ranges, [](const auto& a, const auto& b) { return a.first < b.first; });
  int readers = 0;
  int next = 0;
  for (const RankRange& range : ranges) {
    const int end = std::min(range.last, ranks - 1) + 1;
    readers += std::max(end - std::max(range.first, next), 0);
    next = std::max(next, end);
  }
  return readers;
}

// Sends standard input to the nodes whose ranks read it, once to each, and no further ahead of the
// slowest than a window. It begins when all the readers have started.
class InputPump {
 public:
  InputPump(os::EventLoop& loop, const LaunchSpec& spec, AgentServer& server)
      : loop_(loop),
        spec_(spec),
        server_(server),
        unstarted_readers_(count_readers(spec.input_ranks, spec.layout.size())) {}

  void observe(int agent, const channel::report::Started& started) {
    if (spec_.slurm_takes_input || started.rank.world > 0 ||
        !contains(spec_.input_ranks, started.rank.rank))
      return;
    if (ended_) return server_.order(agent, channel::order::Input{});
    if (taken_by_agent_.emplace(agent, -1).second) agents_.push_back(agent);
    --unstarted_readers_;
    observe(agent, channel::report::InputTaken{0});
  }

  void observe(int agent, const channel::report::InputTaken& taken) {
    const auto reader = taken_by_agent_.find(agent);
    if (reader == taken_by_agent_.end()) return;
    if (reader->second >= 0) taken_.erase(taken_.find(reader->second));
    reader->second = taken.bytes;
    if (taken.bytes >= 0) taken_.insert(taken.bytes);
    adjust();
  }

  // Tells the ranks that no more will come.
  void stop() {
    loop_.on_readable(STDIN_FILENO, {});
    if (!std::exchange(ended_, true)) server_.order(agents_, channel::order::Input{});
  }

 private:
  void adjust() {
    if (unstarted_readers_ > 0) return;
    if (ended_ || taken_.empty()) return stop();
    const bool wanted = !in_background_ && sent_ - *taken_.begin() < input_window;
    loop_.on_readable(STDIN_FILENO, wanted ? [this] { read_once(); } : os::EventLoop::Callback());
  }

  void read_once() {
    // What is typed while we are in the background is for the shell. No signal says when that ends.
    if (os::is_background_terminal(STDIN_FILENO)) {
      in_background_ = true;
      loop_.after(std::chrono::milliseconds(500), [this] {
        in_background_ = false;
        adjust();
      });
      return adjust();
    }
    char buffer[65536];
    const auto count = os::read_some(STDIN_FILENO, buffer);
    if (!count) return;
    if (*count == 0) return stop();
    sent_ += static_cast<long long>(*count);
    server_.order(agents_, channel::order::Input{{buffer, *count}});
    adjust();
  }

  os::EventLoop& loop_;
  const LaunchSpec& spec_;
  AgentServer& server_;
  int unstarted_readers_ = 0;
  std::vector<int> agents_;
  std::map<int, long long> taken_by_agent_;  // -1: its readers have gone
  std::multiset<long long> taken_;
  long long sent_ = 0;
  bool ended_ = false;
  bool in_background_ = false;
};

}  // namespace instep::run
