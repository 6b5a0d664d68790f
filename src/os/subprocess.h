// The one way to run another program beside this one, and to read what it prints.
#pragma once

#include <csignal>
#include <functional>

#include "model/command.h"
#include "os/children.h"

namespace instep::os {

class Subprocess {
 public:
  struct Manner {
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
             const Environment& environment, const Manner& manner, Handlers handlers);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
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

}  // namespace instep::os
