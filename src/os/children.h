// Reports the ends of this process's children through the loop.
#pragma once

#include <csignal>

#include "os/process.h"
#include "os/process_tree.h"
#include "os/signals.h"

namespace instep::os {

class Children {
 public:
  using Ended = std::function<void(const Reaped&)>;

  explicit Children(EventLoop& loop)
      : signal_(loop, {SIGCHLD}, [this](const Signal& signal) {
          reap();
          if (changed_) changed_(signal.sender);
        }) {}

  void watch(int pid, Ended ended) { watched_[pid] = std::move(ended); }
  // Told of a child that has stopped, gone on or ended.
  void on_change(std::function<void(int pid)> changed) { changed_ = std::move(changed); }
  void on_traced_stop(std::function<void(int thread, int status)> stopped) {
    stopped_ = std::move(stopped);
  }
  void forget(int pid) { watched_.erase(pid); }

 private:
  void reap() {
    while (const auto child = reap_child()) {
      if (child->stop != 0) {
        if (stopped_) stopped_(child->pid, child->stop);
      } else if (const auto entry = watched_.extract(child->pid)) {
        entry.mapped()(*child);
      }
    }
  }

  // Whichever loop is running reaps for all of them.
  static inline std::map<int, Ended> watched_;
  std::function<void(int)> changed_;
  std::function<void(int, int)> stopped_;
  SignalWatch signal_;
};

// Calls back if the process is stopped at two looks. In a suspension we are stopped too, so the
// second look comes well after the job's resumption.
inline void if_left_stopped(EventLoop& loop, int pid, EventLoop::Callback stopped, int looks = 2) {
  loop.after(std::chrono::seconds(2), [&loop, pid, stopped = std::move(stopped), looks] {
    if (state_of_process(pid) != 'T') return;
    looks > 1 ? if_left_stopped(loop, pid, stopped, looks - 1) : stopped();
  });
}

// `who` is as in "the agent".
inline std::string stop_warning(const std::string& who, int pid, const std::string& node) {
  return who + " (pid " + std::to_string(pid) + ") on " + node +
         " is stopped, and the launch waits for it; kill -CONT lets it go on";
}

}  // namespace instep::os
