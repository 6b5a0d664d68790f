// Tells a process that was stopped alone from one that was suspended with its whole job.
#pragma once

#include "os/event_loop.h"
#include "os/process_tree.h"

namespace instep::os {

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
