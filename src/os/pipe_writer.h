#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "os/descriptor.h"
#include "os/event_loop.h"

namespace instep::os {

// Writes to a descriptor that does not block, keeping what it has no room for yet.
class PipeWriter {
 public:
  // `progress` is told of each number of bytes that went, and of -1 if the reader is gone.
  PipeWriter(EventLoop& loop, Descriptor pipe, std::function<void(long long)> progress);
  PipeWriter(const PipeWriter&) = delete;
  PipeWriter& operator=(const PipeWriter&) = delete;
  ~PipeWriter() { close(); }

  // What is appended to this goes out at the next flush.
  std::string& backlog() { return backlog_; }
  void flush();
  void close_when_flushed();
  // Also stops any watch for reading.
  void close();

  int descriptor() const { return pipe_.get(); }
  bool is_open() const { return static_cast<bool>(pipe_); }

 private:
  EventLoop& loop_;
  Descriptor pipe_;
  std::function<void(long long)> progress_;
  std::string backlog_;
  bool closing_ = false;
};

}  // namespace instep::os
