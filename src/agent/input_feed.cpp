// Keeps for each reader what its pipe has no room for yet.
#include "agent/input_feed.h"

#include <algorithm>
#include <utility>

namespace instep::agent {

void InputFeed::add_reader(RankId rank, os::Descriptor pipe) {
  if (!has_ended_) readers_[rank].pipe = std::move(pipe);
}

void InputFeed::remove_reader(RankId rank) {
  if (!readers_.contains(rank)) return;
  close(readers_[rank]);
  tell_progress();
}

void InputFeed::feed(std::string_view bytes) {
  fed_ += std::ssize(bytes);
  has_ended_ |= bytes.empty();
  for (auto& [rank, reader] : readers_) {
    if (!reader.pipe) continue;
    reader.backlog.append(bytes);
    flush(reader);
  }
  tell_progress();
}

void InputFeed::flush(Reader& reader) {
  const auto written = os::write_some(reader.pipe.get(), reader.backlog);
  reader.backlog.erase(0, written.value_or(0));
  if (!written || (has_ended_ && reader.backlog.empty())) return close(reader);
  const auto resume = [this, &reader] {
    flush(reader);
    tell_progress();
  };
  loop_.on_writable(reader.pipe.get(), reader.backlog.empty() ? os::EventLoop::Callback() : resume);
}

void InputFeed::close(Reader& reader) {
  loop_.forget(reader.pipe.get());
  reader = {};
}

void InputFeed::tell_progress() {
  long long taken = -1;
  for (const auto& [rank, reader] : readers_) {
    const long long own = fed_ - std::ssize(reader.backlog);
    if (reader.pipe) taken = taken < 0 ? own : std::min(taken, own);
  }
  if (!has_ended_ && std::exchange(told_, taken) != taken) taken_(taken);
}

}  // namespace instep::agent
