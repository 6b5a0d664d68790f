#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace instep {

// The exit statuses that are instep's own. Any other comes from a rank.
namespace exit_status {
constexpr int unfinalized = 1;
constexpr int timed_out = 110;
constexpr int refused = 125;
constexpr int cannot_run = 126;
constexpr int not_found = 127;
constexpr int signal_base = 128;
}  // namespace exit_status

// A failure as the user reads it: what happened, with the numbers, and what to do about it.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& what, std::string advice = {},
                 int status = exit_status::refused)
      : std::runtime_error(what), advice_(std::move(advice)), status_(status) {}

  const std::string& advice() const { return advice_; }
  int status() const { return status_; }

 private:
  std::string advice_;
  int status_;
};

// How a process ended.
struct Ending {
  int code = 0;    // if it exited
  int signal = 0;  // if it was killed
  bool dumped_core = false;

  int status() const { return signal != 0 ? exit_status::signal_base + signal : code; }
  bool operator==(const Ending&) const = default;
};

// What a rank and the children that it waited for have used.
struct ResourceUse {
  long long wall_microseconds = 0;
  long long user_microseconds = 0;
  long long system_microseconds = 0;
  long long peak_bytes = 0;  // resident, of the largest process
};

}  // namespace instep
