// Turns what ranks write into messages of whole lines, within the credit that mpirun has given.
#pragma once

#include <boost/core/noncopyable.hpp>
#include <deque>

#include "channel/messages.h"
#include "os/event_loop.h"

namespace instep::channel {

class OutputReader;

// What the readers of one stream share: the launcher's credit, and the queue for more of it.
class OutputWindow {
 public:
  OutputWindow(long long credit, std::function<void(const Report&)> send,
               std::function<void(RankId)> closed = {})
      : credit_(credit), send_(std::move(send)), closed_(std::move(closed)) {}

  void add_credit(long long bytes);

  // While this is on, the pipe of a rank that fills it goes to mpirun, which saves a hop. Turning
  // it off takes the pipes back, for when mpirun has gone.
  void hand_over_busy_pipes(bool is_on);

 private:
  friend class OutputReader;

  long long credit_;
  std::function<void(const Report&)> send_;
  std::function<void(RankId)> closed_;
  std::deque<OutputReader*> waiting_;
  std::vector<OutputReader*> handed_over_;
  bool hands_over_ = false;
  int wide_pipes_ = 0;
};

// Sends what a rank writes to one stream, in whole lines. Without credit nothing is read, so the
// rank waits when its pipe is full. It must outlive the loop's last turn.
class OutputReader : boost::noncopyable {
 public:
  // `source` says whose it is, and may have the start of a line.
  OutputReader(os::EventLoop& loop, OutputWindow& window, os::Descriptor pipe,
               const report::Output& source);
  ~OutputReader() { loop_.forget(pipe_.get()); }

  // Sends what is there now, and does not wait for the writers to go.
  void close_when_dry();
  bool is_open() const { return static_cast<bool>(pipe_); }

 private:
  friend class OutputWindow;

  void resume();
  bool read_once();
  void take(std::string_view bytes);
  void send(std::string_view bytes);
  void hand_over();
  void release();
  void close();
  void check_for_pause();

  os::EventLoop& loop_;
  OutputWindow& window_;
  os::Descriptor pipe_;
  report::Output source_;

  std::string unended_;
  bool is_in_line_ = false;
  bool is_handed_over_ = false;
  bool waiting_ = false;
  bool checking_ = false;
  bool is_wide_ = false;
  unsigned long long total_bytes_ = 0;
  std::optional<unsigned long long> last_byte_;  // given: it is to close when dry, or there
};

}  // namespace instep::channel
