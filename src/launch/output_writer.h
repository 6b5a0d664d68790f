#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "os/descriptor.h"
#include "os/event_loop.h"

namespace instep::launch {

// The launcher's standard output and error, and the ranks' output files. The two streams keep their
// order, since they may be one pipe, and a reader that stalls never stalls the loop.
class OutputWriter {
 public:
  // Told once for each place that cannot be written to, with errno's code.
  using Failed = std::function<void(const std::string& place, int code)>;

  OutputWriter(os::EventLoop& loop, Failed failed) : loop_(loop), failed_(std::move(failed)) {}

  // To `file`, or to the console's stream if that is empty.
  void write(const std::string& file, bool is_err, std::string_view bytes);

  // Passes on what the console can take now.
  void flush();

  // Bytes that are waiting for the console.
  std::size_t backlog() const { return backlog_; }

 private:
  struct Piece {
    int descriptor;
    std::string bytes;
    std::size_t sent = 0;
  };

  struct File {
    os::Descriptor descriptor;
    bool created = false;
    bool broken = false;
  };

  void write_file(const std::string& path, std::string_view bytes);

  os::EventLoop& loop_;
  Failed failed_;
  std::deque<Piece> pieces_;
  std::string spare_;  // a finished piece's memory, for the next
  std::size_t backlog_ = 0;
  bool waiting_ = false;
  bool broken_[3] = {};
  std::map<std::string, File> files_;
};

}  // namespace instep::launch
