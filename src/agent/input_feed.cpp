#include "agent/input_feed.h"

#include <algorithm>

namespace instep::agent {

void InputFeed::add_reader(RankId rank, os::Descriptor pipe) {
  if (has_ended_) return;
  readers_.try_emplace(rank, loop_, std::move(pipe), [this](long long /*bytes*/) {
    if (!is_feeding_) tell_progress();
  });
}

void InputFeed::remove_reader(RankId rank) {
  const auto reader = readers_.find(rank);
  if (reader == readers_.end()) return;
  reader->second.close();
  tell_progress();
}

void InputFeed::feed(std::string_view bytes) {
  fed_ += std::ssize(bytes);
  has_ended_ |= bytes.empty();
  is_feeding_ = true;
  for (auto& [rank, pipe] : readers_) {
    pipe.backlog().append(bytes);
    has_ended_ ? pipe.close_when_flushed() : pipe.flush();
  }
  is_feeding_ = false;
  tell_progress();
}

void InputFeed::tell_progress() {
  long long taken = -1;
  for (auto& [rank, pipe] : readers_) {
    const long long own = fed_ - std::ssize(pipe.backlog());
    if (pipe.is_open()) taken = taken < 0 ? own : std::min(taken, own);
  }
  if (!has_ended_ && std::exchange(told_, taken) != taken) taken_(taken);
}

}  // namespace instep::agent
