#include "launch/output_reader.h"

#include <algorithm>

namespace instep::launch {
namespace {

constexpr std::size_t bytes_for_a_read = 65536;

}  // namespace

OutputReader::OutputReader(os::EventLoop& loop, os::Descriptor pipe, RankId rank, Event::Kind kind,
                           const EventSink& sink)
    : loop_(loop), pipe_(std::move(pipe)), rank_(rank), kind_(kind), sink_(sink) {
  hold(false);
}

void OutputReader::hold(bool held) {
  held_ = held;
  if (pipe_)
    loop_.on_readable(
        pipe_.get(), held ? os::EventLoop::Callback() : [this] { read_once(); });
}

void OutputReader::drain() {
  // Bounded, because a process that the rank left behind may write for ever.
  constexpr int most_reads = 32;
  for (int reads = 0; reads < most_reads && pipe_ && read_once(); ++reads) continue;
}

void OutputReader::close() {
  hold(true);
  pipe_.close();
}

bool OutputReader::read_once() {
  char buffer[bytes_for_a_read];
  const auto count = os::read_some(pipe_.get(), buffer);
  if (!count) return false;
  if (*count == 0) {
    close();
    check_for_pause();
    return false;
  }
  const std::string_view bytes(buffer, *count);
  const auto newline = bytes.rfind('\n');
  if (newline != std::string_view::npos) {
    const auto before = bytes.substr(0, newline).rfind('\n');
    last_line_bytes_ =
        before == std::string_view::npos ? unended_bytes_ + newline : newline - before;
  }
  unended_bytes_ =
      newline == std::string_view::npos ? unended_bytes_ + *count : *count - newline - 1;
  total_bytes_ += *count;
  sink_({kind_, rank_, 0, bytes});
  check_for_pause();
  return true;
}

// A prompt is short, and stands among short lines. Any other piece, or one that ends where a stdio
// buffer does, is most likely a line that the rank is still writing.
bool OutputReader::looks_like_prompt() const {
  return std::max(unended_bytes_, last_line_bytes_) < 1024 && total_bytes_ % 4096 != 0;
}

std::chrono::milliseconds OutputReader::patience() const {
  return std::chrono::milliseconds(looks_like_prompt() ? 200 : 3000);
}

void OutputReader::check_for_pause() {
  const auto report = [this] {
    unended_bytes_ = 0;
    sink_({kind_ == Event::Kind::out ? Event::Kind::out_paused : Event::Kind::err_paused, rank_});
  };
  if (unended_bytes_ > 0 && !pipe_) report();
  if (unended_bytes_ == 0 || std::exchange(checking_, true)) return;
  loop_.after(patience(), [this, report, total_then = total_bytes_] {
    checking_ = false;
    if (pipe_ && !held_) read_once();
    // A short line that only grows, such as a row of dots, is shown as it does.
    const bool is_idle = total_bytes_ == total_then ||
                         (unended_bytes_ > total_bytes_ - total_then && looks_like_prompt());
    if (unended_bytes_ > 0 && !held_ && is_idle) report();
    check_for_pause();
  });
}

}  // namespace instep::launch
