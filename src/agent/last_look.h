// Takes the stacks of a silent launch before a signal from outside ends its ranks.
#pragma once

#include <fcntl.h>

#include "agent/inspector.h"
#include "diagnose/stacks/merge/hang.h"

namespace instep::agent {

class LastLook {
 public:
  LastLook(NodeContext& context, Inspector& inspector) : context_(context), inspector_(inspector) {}

  void hear(const channel::order::Silence& order) { silence_ = order; }
  void launcher_lost() { has_launcher_ = false; }
  bool is_busy() const { return is_busy_; }

  // Calls `signal` now, or after the look. The signal may begin a checkpoint, so it waits for one
  // second at most.
  void before(std::function<void()> signal) {
    if (!std::exchange(silence_.is_silent, false))
      return held_.empty() ? signal() : held_.push_back(std::move(signal));
    is_busy_ = true;
    held_.push_back(std::move(signal));
    context_.loop.after(std::chrono::seconds(1), [this] { release(); });
    inspector_.ask({.stacks = true, .watch_milliseconds = 300}, [this](const StackReport& stacks) {
      is_busy_ = false;
      has_launcher_ ? context_.send(channel::report::Answer{channel::last_look_ticket, stacks})
                    : append_to_log(stacks);
      release();
    });
  }

 private:
  void release() {
    for (const auto& signal : std::exchange(held_, {})) signal();
  }

  // When a job is cancelled, Slurm kills mpirun with the batch script, so each node speaks for
  // itself. Only a node that has all the ranks can give a verdict.
  void append_to_log(const StackReport& stacks) const {
    constexpr int most_nodes = 16;
    const NodeSpec& node = context_.node;
    if (node.position >= most_nodes || stacks.groups.empty()) return;
    const os::Descriptor log(open(silence_.log.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    os::write_all(
        log.get(),
        stacks::hang_report(
            "the launch had been silent for over a minute; this is where the ranks on " +
                node.name + " were",
            stacks, node.nodes == 1 ? stacks::judge_hang(stacks.groups) : stacks::HangVerdict{}));
  }

  NodeContext& context_;
  Inspector& inspector_;
  channel::order::Silence silence_;
  std::vector<std::function<void()>> held_;
  bool has_launcher_ = true;
  bool is_busy_ = false;
};

}  // namespace instep::agent
