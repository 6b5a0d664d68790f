#include "launch/input_pump.h"

#include <unistd.h>

#include "os/streams.h"

namespace instep::launch {
namespace {

constexpr long long input_window = 1 << 18;

}  // namespace

InputPump::InputPump(os::EventLoop& loop, const std::vector<RankRange>& readers, int ranks,
                     std::function<void(const Order&)> send)
    : loop_(loop), send_(std::move(send)) {
  for (const RankRange& range : readers) {
    for (int rank = range.first; rank <= range.last && rank < ranks; ++rank) {
      if (taken_by_rank_.emplace(rank, 0).second) taken_.insert(0);
    }
  }
}

void InputPump::observe(const Event& event) {
  if (event.kind != Event::Kind::input_taken) return;
  const auto reader = taken_by_rank_.find(event.rank.rank);
  if (reader == taken_by_rank_.end()) return;
  taken_.erase(taken_.find(reader->second));
  if (event.value < 0) {
    taken_by_rank_.erase(reader);
  } else {
    taken_.insert(reader->second += event.value);
  }
  adjust();
}

void InputPump::stop() {
  loop_.on_readable(STDIN_FILENO, {});
  if (!std::exchange(ended_, true)) send_({Order::Kind::input_end});
}

void InputPump::adjust() {
  if (ended_ || taken_.empty()) return stop();
  const bool wanted = !in_background_ && sent_ - *taken_.begin() < input_window;
  loop_.on_readable(STDIN_FILENO, wanted ? [this] { read_once(); } : os::EventLoop::Callback());
}

void InputPump::read_once() {
  // What is typed while we are in the background is for the shell. No signal says when that ends.
  if (os::is_background_terminal(STDIN_FILENO)) {
    in_background_ = true;
    loop_.after(std::chrono::milliseconds(500), [this] {
      in_background_ = false;
      adjust();
    });
    return adjust();
  }
  char buffer[65536];
  const auto count = os::read_some(STDIN_FILENO, buffer);
  if (!count) return;
  if (*count == 0) return stop();
  sent_ += static_cast<long long>(*count);
  send_({Order::Kind::input, 0, {buffer, *count}});
  adjust();
}

}  // namespace instep::launch
