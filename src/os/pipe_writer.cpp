#include "os/pipe_writer.h"

namespace instep::os {

PipeWriter::PipeWriter(EventLoop& loop, Descriptor pipe, std::function<void(long long)> progress)
    : loop_(loop), pipe_(std::move(pipe)), progress_(std::move(progress)) {}

void PipeWriter::flush() {
  if (!pipe_) return backlog_.clear();
  const auto written = backlog_.empty() ? 0 : write_some(pipe_.get(), backlog_);
  backlog_.erase(0, written.value_or(0));
  // One burst must not leave a helper large for the rest of the launch.
  constexpr std::size_t most_kept = 1 << 17;
  if (backlog_.empty() && backlog_.capacity() > most_kept) backlog_.shrink_to_fit();
  if (!written || (closing_ && backlog_.empty())) {
    close();
  } else {
    loop_.on_writable(
        pipe_.get(), backlog_.empty() ? EventLoop::Callback() : [this] { flush(); });
  }
  if (written != 0U && progress_) progress_(written ? static_cast<long long>(*written) : -1);
}

void PipeWriter::close_when_flushed() {
  closing_ = true;
  flush();
}

void PipeWriter::close() {
  if (pipe_) loop_.forget(pipe_.get());
  pipe_.close();
  backlog_ = {};
}

}  // namespace instep::os
