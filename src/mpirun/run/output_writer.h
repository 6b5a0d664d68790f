// mpirun's standard output and error, and the ranks' output files. A reader that stalls stalls
// neither the loop nor another stream.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "os/descriptor.h"
#include "os/event_loop.h"

namespace instep::run {

class OutputWriter {
 public:
  // Told once for each place that cannot be written to, with errno's code. Unless its reader has
  // gone, later output is still tried there.
  using Failed = std::function<void(const std::string& place, int code)>;

  OutputWriter(os::EventLoop& loop, Failed failed);

  // To `file`, or to the console's stream if that is empty.
  void write(const std::string& file, bool is_err, std::string_view bytes);

  // Passes on what can be taken now.
  void flush();

  // Gives up each place whose reader is keeping us waiting. What is meant for it is only counted.
  void drop_stalled();

  long long written_bytes() const { return written_bytes_; }
  long long dropped_bytes() const { return dropped_bytes_; }
  long long unwritable_bytes() const { return unwritable_bytes_; }

  // Bytes of the stream that are waiting.
  std::size_t backlog(bool is_err) const { return backlogs_[is_err ? 1 : 0]; }

  // The last line that went to the console's standard error has no end yet.
  bool is_in_line() const { return is_in_line_; }

 private:
  struct Piece {
    bool is_err = false;
    std::string bytes;
    std::size_t sent = 0;
  };

  struct Sink {
    std::string path;  // empty: the console
    os::Descriptor file;
    std::deque<Piece> pieces;
    bool created = false;
    bool waiting = false;
    bool has_failed = false;
    bool broken = false;
    bool dropped = false;
  };

  bool open(Sink& sink);
  std::size_t write_now(Sink& sink, bool is_err, std::string_view bytes);
  void fail(Sink& sink, bool is_err);

  os::EventLoop& loop_;
  Failed failed_;
  // Streams that are one pipe share a queue, which keeps their order and their lines.
  bool console_is_one_;
  Sink console_[2];
  std::map<std::string, Sink> files_;
  std::set<Sink*> unflushed_;
  std::size_t backlogs_[2] = {};
  long long written_bytes_ = 0;
  long long dropped_bytes_ = 0;
  long long unwritable_bytes_ = 0;
  bool is_in_line_ = false;
};

}  // namespace instep::run
