// The one way to run another program beside this one, and to read what it prints.
#pragma once

#include "model/command.h"
#include "os/children.h"

namespace instep::os {

class Subprocess : boost::noncopyable {
 public:
  struct Options {
    bool own_group = true;
    bool reads_our_input = false;    // rather than `input`
    int signal_when_left = SIGKILL;  // when this object or this process ends before it; 0: none
    std::string_view input;
    bool keeps_input_open = false;  // as an empty pipe, which ends with this object
  };

  struct Handlers {
    // With its newline, if any. Without this handler, text() keeps all.
    std::function<void(bool is_err, std::string_view line)> line;
    std::function<void(int status)> ended;  // after its last line; it may destroy the object
  };

  // A program without a directory is looked for on the environment's PATH. Throws Error.
  Subprocess(EventLoop& loop, Children& children, const Command& command,
             const Environment& environment, const Options& options, Handlers handlers);
  ~Subprocess();

  int pid() const { return pid_; }  // 0 once it has ended
  void send(int signal) const;
  const std::string& text(bool is_err) const { return streams_[is_err ? 1 : 0].text; }

  // While held, the stream is not read.
  void hold(bool is_err, bool held);

 private:
  struct Stream {
    Descriptor pipe;
    std::string text;
    bool held = true;
  };

  bool read(bool is_err);
  void close(bool is_err);
  void end(const Ending& ending);

  EventLoop& loop_;
  Children& children_;
  Handlers handlers_;
  int signal_when_left_;
  Descriptor input_;
  Stream streams_[2];
  int pid_ = 0;
};

// Runs the loop until `is_done`, or for that long at most. Time spent suspended does not count.
bool run_until(EventLoop& loop, std::chrono::milliseconds patience,
               const std::function<bool()>& is_done);

// A Subprocess for callers that have no event loop. It is run for what it prints.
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
