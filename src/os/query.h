// A Subprocess for callers that have no event loop: it is run for what it prints, and waited for.
#pragma once

#include <chrono>
#include <optional>

#include "os/subprocess.h"

namespace instep::os {

// Runs the loop until `is_done`, or for that long at most. Time spent suspended does not count.
bool run_until(EventLoop& loop, std::chrono::milliseconds patience,
               const std::function<bool()>& is_done);

class Query {
 public:
  Query(const std::vector<std::string>& argv, const Environment& environment)
      : process_(loop_, children_, {argv}, environment, {.own_group = false},
                 {.ended = [this](int status) { status_ = status; }}) {}

  // Whether it has ended, after waiting that long at most.
  bool wait(std::chrono::milliseconds patience) {
    run_until(loop_, patience, [this] { return status_.has_value(); });
    text_ = process_.text(true) + process_.text(false);
    return status_.has_value();
  }

  // Its standard error, and then its standard output.
  const std::string& text() const { return text_; }
  bool succeeded() const { return status_ == 0; }

 private:
  EventLoop loop_;
  Children children_{loop_};
  std::optional<int> status_;
  std::string text_;
  Subprocess process_;
};

}  // namespace instep::os
