#pragma once

#include <boost/core/noncopyable.hpp>

#include "os/event_loop.h"

namespace instep::os {

struct Signal {
  int number = 0;
  int sender = 0;  // its process id; 0 for the kernel, or a process outside our namespace
  bool from_terminal = false;
  int descriptor = -1;  // for signal_for_input
};

// Blocks signals, for good, and delivers them through the loop. One that nohup ignores stays
// ignored.
class SignalWatch : boost::noncopyable {
 public:
  SignalWatch(EventLoop& loop, const std::vector<int>& numbers,
              std::function<void(const Signal&)> handler);
  ~SignalWatch() { loop_.forget(queue_.get()); }

 private:
  EventLoop& loop_;
  Descriptor queue_;
};

// Every signal that can be caught, and that someone could mean for a rank.
std::vector<int> signals_for_ranks();

// For O_ASYNC. It is none of the ranks'.
int signal_for_input();

// Calls back when our parent dies.
class ParentWatch {
 public:
  ParentWatch(EventLoop& loop, std::function<void()> orphaned);

 private:
  SignalWatch signal_;
};

// Async-signal-safe. A child of start_process has them unblocked again.
void block_all_signals() noexcept;

// It comes from a process in our own group, as from a rank's `kill 0`, so the others have it too.
bool is_from_own_group(const Signal& signal);

// Makes a broken pipe, a full file and a read in the background errors rather than signals.
void block_input_output_signals();

// Whether SIGCONT has come since the last call. The first call blocks it.
bool take_continuation();
// The answer to SIGTSTP, which a blocked SIGCONT may have overtaken.
void stop_unless_continued();

// Gives a child the signal state of a fresh program. Async-signal-safe.
void reset_signals() noexcept;

// "signal 11 (SIGSEGV, Segmentation fault)".
std::string describe_signal(int number);

}  // namespace instep::os
