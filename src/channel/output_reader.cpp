#include "channel/output_reader.h"

#include "os/streams.h"

namespace instep::channel {
namespace {

constexpr std::size_t usual_pipe_bytes = 65536;
// A rank that fills its pipe gets a wider one. Few do, since a user's allowance is small.
constexpr int wide_pipe_bytes = 1 << 18;
constexpr int most_wide_pipes = 16;

}  // namespace

void OutputWindow::add_credit(long long bytes) {
  credit_ += bytes;
  for (std::size_t turns = waiting_.size(); turns > 0 && credit_ > 0; --turns) {
    OutputReader* reader = waiting_.front();
    waiting_.pop_front();
    reader->resume();
  }
}

void OutputWindow::hand_over_busy_pipes(bool is_on) {
  hands_over_ = is_on;
  for (OutputReader* reader : std::exchange(handed_over_, {})) {
    reader->is_handed_over_ = false;
    reader->resume();
  }
}

OutputReader::OutputReader(os::EventLoop& loop, OutputWindow& window, os::Descriptor pipe,
                           const report::Output& source)
    : loop_(loop),
      window_(window),
      pipe_(std::move(pipe)),
      source_(source),
      unended_(source.bytes) {
  loop_.on_readable(pipe_.get(), [this] { read_once(); });
}

void OutputReader::resume() {
  waiting_ = false;
  if (!pipe_) return;
  loop_.on_readable(pipe_.get(), [this] { read_once(); });
  while (read_once() && last_byte_) continue;
  check_for_pause();
}

void OutputReader::close_when_dry() {
  if (is_handed_over_) return close();
  // Bounded, because a process that has escaped us may write for ever.
  constexpr unsigned long long widest_pipe = 1 << 20;
  last_byte_ = total_bytes_ + widest_pipe;
  if (!waiting_) resume();
}

void OutputReader::close() {
  loop_.forget(pipe_.get());
  pipe_.close();
  release();
  source_.bytes = {};
  if (is_in_line_) window_.send_(source_);
  if (window_.closed_) window_.closed_(source_.rank);
}

bool OutputReader::read_once() {
  if (!pipe_ || waiting_ || is_handed_over_) return false;
  if (window_.credit_ <= 0) {
    waiting_ = true;
    loop_.forget(pipe_.get());
    window_.waiting_.push_back(this);
    return false;
  }
  static std::array<char, wide_pipe_bytes> buffer;
  const auto room = std::min<std::size_t>(buffer.size(), std::max(window_.credit_, 4096LL));
  const auto count = os::read_some(pipe_.get(), {buffer.data(), room});
  if (count == 0U || (last_byte_ && (!count || total_bytes_ > *last_byte_))) close();
  if (!pipe_ || !count) return false;
  const bool floods = *count == usual_pipe_bytes && !std::exchange(is_wide_, true) &&
                      ++window_.wide_pipes_ <= most_wide_pipes;
  if (floods) os::widen_pipe(pipe_.get(), wide_pipe_bytes);
  total_bytes_ += *count;
  take({buffer.data(), *count});
  if (floods && window_.hands_over_ && !last_byte_) hand_over();
  check_for_pause();
  return true;
}

void OutputReader::hand_over() {
  source_.bytes = unended_;
  window_.send_(report::Pipe{source_, pipe_.get()});
  unended_.clear();
  is_handed_over_ = true;
  window_.handed_over_.push_back(this);
  // A pipe's reading end is never writable, so this only tells that its writers have gone.
  loop_.on_readable(pipe_.get(), {});
  loop_.on_writable(pipe_.get(),
                    [this] { is_handed_over_ ? close() : loop_.on_writable(pipe_.get(), {}); });
}

void OutputReader::take(std::string_view bytes) {
  const std::size_t whole = bytes.rfind('\n') + 1;
  if (whole > 0) {
    // In one message, or another node's line could come between.
    const std::size_t rest_of_line =
        unended_.empty() ? 0 : std::min(bytes.find('\n'), whole - 1) + 1;
    unended_.append(bytes.substr(0, rest_of_line));
    release();
    send(bytes.substr(rest_of_line, whole - rest_of_line));
  }
  unended_.append(bytes.substr(whole));
  if (unended_.size() > limits::whole_line_bytes) release();
}

void OutputReader::send(std::string_view bytes) {
  if (bytes.empty()) return;
  source_.bytes = bytes;
  window_.credit_ -= std::ssize(bytes);
  window_.send_(source_);
  is_in_line_ = !bytes.ends_with('\n');
}

void OutputReader::release() {
  send(unended_);
  constexpr std::size_t worth_keeping = 4096;
  unended_.capacity() > worth_keeping ? std::string().swap(unended_) : unended_.clear();
}

// The start of a line goes once the rank has paused in it. mpirun keeps other lines out of it.
void OutputReader::check_for_pause() {
  if (unended_.empty() || waiting_ || std::exchange(checking_, true)) return;
  loop_.after(std::chrono::milliseconds(1), [this, total_then = total_bytes_] {
    read_once();
    checking_ = false;
    // A line that only grows, such as a row of dots, is shown as it does.
    if (!waiting_ && unended_.size() > total_bytes_ - total_then) release();
    check_for_pause();
  });
}

}  // namespace instep::channel
