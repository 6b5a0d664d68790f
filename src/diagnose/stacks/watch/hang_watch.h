// Decides when to look at a launch that has gone silent, and what to say about it.
#pragma once

#include <set>

#include "channel/messages.h"
#include "diagnose/stacks/merge/hang.h"
#include "model/settings.h"

namespace instep::stacks {

class HangWatch {
 public:
  struct Actions {
    std::function<void(std::chrono::milliseconds, std::function<void()>)> after;
    std::function<bool()> is_suspended;
    std::function<void(const StackQuery&, std::function<void(const StackReport&)>)> take_stacks;
    std::function<void(std::string_view)> write_error;
    // Tells the agents whether to take the stacks before they pass on a signal that ends the ranks.
    std::function<void(bool)> expect_last_look;
    std::function<void()> end_launch;
  };

  HangWatch(const Settings& settings, Actions actions)
      : settings_(settings), actions_(std::move(actions)) {
    tick();
  }

  void hear(const channel::report::Output& output, bool may_be_error);
  // The launch is ending, or another watch has taken over.
  void stop() { is_stopped_ = true; }
  void agent_lost();
  // For a minute, or in a short launch for half of its time.
  bool is_silent() const;
  // Prints the stacks and their verdict.
  void show(const std::string& heading, const StackReport& stacks);
  // Recent output shows that a program works, as moving stacks do.
  Hang verdict() const { return is_silent() ? verdict_ : Hang::working; }

 private:
  int period() const { return settings_.hang_check_seconds.value.value_or(0); }
  void tick();
  void read_traceback(RankId rank, std::string_view text);
  void check();

  const Settings& settings_;
  Actions actions_;
  long long age_ = 0;  // in seconds, as are the next two
  long long silence_ = 0;
  long long next_look_after_exception_ = 0;
  std::optional<PythonException> exception_;
  std::optional<std::size_t> traceback_column_;  // while that rank is printing one
  std::set<std::string> reported_;
  Hang verdict_ = Hang::unknown;
  int tick_seconds_ = 1;
  int ticks_begun_ = 0;
  bool is_stopped_ = false;
  bool is_looking_ = false;
};

}  // namespace instep::stacks
