#pragma once

#include <functional>
#include <optional>

#include "model/command.h"
#include "os/watched_process.h"

namespace instep::run {

// A program that the launcher runs beside itself, and whose output it reads by lines.
class Subprocess {
 public:
  struct Manner {
    os::WatchedProcess::Kinship kinship = os::WatchedProcess::Kinship::child;
    bool own_group = true;
    bool reads_input = false;
    int signal_at_our_death = 0;
  };

  struct Handlers {
    std::function<void(bool is_err, std::string_view line)> line;  // with its newline, if any
    std::function<void(int status)> ended;                         // after its last line
  };

  // Throws Error.
  Subprocess(os::EventLoop& loop, os::Children& children, const Command& command,
             const Environment& environment, const Manner& manner, Handlers handlers);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  void send(int signal) const { process_->send(signal); }

  // While held, the stream is not read.
  void hold(bool is_err, bool held);

 private:
  struct Stream {
    os::Descriptor pipe;
    std::string unended;
    bool held = true;
  };

  bool read(bool is_err);
  void close(bool is_err);

  os::EventLoop& loop_;
  Handlers handlers_;
  Stream streams_[2];
  std::optional<os::WatchedProcess> process_;
};

}  // namespace instep::run
