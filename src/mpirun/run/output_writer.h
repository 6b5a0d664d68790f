// mpirun's standard output and error, and the ranks' output files. A reader that stalls stalls
// neither the loop nor another stream.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <deque>
#include <set>

#include "model/lists.h"
#include "model/text.h"
#include "os/event_loop.h"
#include "os/streams.h"

namespace instep::run {

// Less is gathered for one write at the end of the loop's turn.
constexpr std::size_t worth_a_write = 16384;

class OutputWriter {
 public:
  // Told once for each place that cannot be written to, with errno's code. Unless its reader has
  // gone, later output is still tried there.
  using Failed = std::function<void(const std::string& place, int code)>;

  OutputWriter(os::EventLoop& loop, Failed failed)
      : loop_(loop),
        failed_(std::move(failed)),
        console_is_one_(os::are_same_file(STDOUT_FILENO, STDERR_FILENO)) {}

  // To `file`, or to the console's stream if that is empty.
  void write(const std::string& file, bool is_err, std::string_view bytes) {
    Sink& sink = file.empty() ? console_[is_err && !console_is_one_ ? 1 : 0] : files_[file];
    sink.path = file;
    if (file.empty() && is_err && !bytes.empty()) is_in_line_ = !bytes.ends_with('\n');
    if (sink.pieces.empty() && (bytes.empty() || bytes.size() >= worth_a_write)) {
      bytes.remove_prefix(write_now(sink, is_err, bytes));
    }
    if (bytes.empty()) return;
    if (sink.pieces.empty() || sink.pieces.back().is_err != is_err || sink.pieces.back().sent > 0) {
      sink.pieces.push_back({is_err});
    }
    sink.pieces.back().bytes.append(bytes);
    backlogs_[is_err ? 1 : 0] += bytes.size();
    unflushed_.insert(&sink);
  }

  // Passes on what can be taken now.
  void flush() {
    for (Sink* sink : std::exchange(unflushed_, {})) {
      while (!sink->pieces.empty() && !sink->waiting) {
        Piece& piece = sink->pieces.front();
        const std::size_t written =
            write_now(*sink, piece.is_err, std::string_view(piece.bytes).substr(piece.sent));
        backlogs_[piece.is_err ? 1 : 0] -= written;
        piece.sent += written;
        if (piece.sent == piece.bytes.size()) sink->pieces.pop_front();
      }
    }
  }

  // Gives up each place whose reader is keeping us waiting. What is meant for it is only counted.
  void drop_stalled() {
    const auto drop = [this](Sink& sink) {
      if (!sink.waiting || sink.pieces.empty()) return;
      sink.dropped = sink.broken = true;
      sink.waiting = false;
      unflushed_.insert(&sink);
    };
    for (Sink& sink : console_) drop(sink);
    for (auto& file : files_) drop(file.second);
  }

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

  // False if it is a FIFO that has no reader yet, or cannot be opened.
  bool open(Sink& sink) {
    if (sink.path.empty() || sink.file) return true;
    sink.file = os::open_output_file(sink.path, sink.created);
    if (!sink.file && errno == EMFILE) {
      for (auto& other : files_) {
        if (!other.second.waiting) other.second.file.close();
      }
      sink.file = os::open_output_file(sink.path, sink.created);
    }
    sink.created = true;
    if (sink.file) return true;
    if (errno != ENXIO) {
      fail(sink, false);
      return false;
    }
    sink.waiting = true;
    loop_.after(std::chrono::milliseconds(100), [this, &sink] {
      sink.waiting = false;
      if (!sink.broken) open(sink);
      unflushed_.insert(&sink);
    });
    return false;
  }

  // Returns how many bytes are done with.
  std::size_t write_now(Sink& sink, bool is_err, std::string_view bytes) {
    if (sink.dropped) dropped_bytes_ += std::ssize(bytes);
    if (sink.broken) return bytes.size();
    if (!sink.waiting && !open(sink) && !sink.waiting) {
      unwritable_bytes_ += std::ssize(bytes);
      return bytes.size();
    }
    if (sink.waiting || bytes.empty()) return 0;
    const int descriptor = sink.file ? sink.file.get() : is_err ? STDERR_FILENO : STDOUT_FILENO;
    const auto written =
        sink.file ? os::write_some(descriptor, bytes) : os::write_briefly(descriptor, bytes);
    if (!written) fail(sink, is_err);
    if (!written && !sink.broken) unwritable_bytes_ += std::ssize(bytes);
    written_bytes_ += static_cast<long long>(written.value_or(0));
    if (written.value_or(bytes.size()) == bytes.size()) return bytes.size();
    sink.waiting = true;
    loop_.on_writable(descriptor, [this, descriptor, &sink] {
      loop_.on_writable(descriptor, {});
      sink.waiting = false;
      unflushed_.insert(&sink);
    });
    return *written;
  }

  void fail(Sink& sink, bool is_err) {
    const int code = errno;
    sink.broken = code == EPIPE;
    if (std::exchange(sink.has_failed, true) && !sink.broken) return;
    failed_(!sink.path.empty() ? quote(sink.path)
            : is_err           ? "standard error"
                               : "standard output",
            code);
  }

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
