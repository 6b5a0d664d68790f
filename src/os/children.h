// Reports the ends of this process's children through the loop.
#pragma once

#include <csignal>
#include <functional>
#include <map>

#include "os/process.h"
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

}  // namespace instep::os
