#pragma once

#include <chrono>
#include <memory>

#include "launch/messages.h"
#include "os/descriptor.h"
#include "os/event_loop.h"

namespace instep::launch {

// Turns what a rank writes to one stream into events. It must outlive the loop's last turn.
class OutputReader {
 public:
  OutputReader(os::EventLoop& loop, os::Descriptor pipe, RankId rank, Event::Kind kind,
               const EventSink& sink);
  OutputReader(const OutputReader&) = delete;
  OutputReader& operator=(const OutputReader&) = delete;
  ~OutputReader() { hold(true); }

  // While held, nothing is read, so the rank waits when its pipe is full.
  void hold(bool held);

  // Reads what is there now, held or not.
  void drain();

  void close();
  bool is_open() const { return static_cast<bool>(pipe_); }

 private:
  bool read_once();
  bool looks_like_prompt() const;
  std::chrono::milliseconds patience() const;
  void check_for_pause();

  os::EventLoop& loop_;
  os::Descriptor pipe_;
  RankId rank_;
  Event::Kind kind_;
  const EventSink& sink_;
  bool held_ = false;
  bool checking_ = false;
  unsigned long long total_bytes_ = 0;
  unsigned long long last_line_bytes_ = 0;
  unsigned long long unended_bytes_ = 0;  // since the last newline or pause
};

}  // namespace instep::launch
