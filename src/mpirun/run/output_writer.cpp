// Queues and writes output without blocking.
#include "mpirun/run/output_writer.h"

#include <unistd.h>

#include <cerrno>

#include "model/text.h"
#include "os/streams.h"

namespace instep::run {
namespace {

// Less is gathered for one write at the end of the loop's turn.
constexpr std::size_t worth_a_write = 16384;

}  // namespace

OutputWriter::OutputWriter(os::EventLoop& loop, Failed failed)
    : loop_(loop),
      failed_(std::move(failed)),
      console_is_one_(os::are_same_file(STDOUT_FILENO, STDERR_FILENO)) {}

void OutputWriter::write(const std::string& file, bool is_err, std::string_view bytes) {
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

void OutputWriter::flush() {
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

void OutputWriter::drop_stalled() {
  const auto drop = [this](Sink& sink) {
    if (!sink.waiting || sink.pieces.empty()) return;
    sink.dropped = sink.broken = true;
    sink.waiting = false;
    unflushed_.insert(&sink);
  };
  for (Sink& sink : console_) drop(sink);
  for (auto& file : files_) drop(file.second);
}

// False if it is a FIFO that has no reader yet, or cannot be opened.
bool OutputWriter::open(Sink& sink) {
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
std::size_t OutputWriter::write_now(Sink& sink, bool is_err, std::string_view bytes) {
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

void OutputWriter::fail(Sink& sink, bool is_err) {
  const int code = errno;
  sink.broken = code == EPIPE;
  if (std::exchange(sink.has_failed, true) && !sink.broken) return;
  failed_(!sink.path.empty() ? quote(sink.path)
          : is_err           ? "standard error"
                             : "standard output",
          code);
}

}  // namespace instep::run
