#pragma once

// Keeps the lines of ranks that share a stream from mixing. The start of a line is passed on at
// once while no other rank is writing, and the others then wait for its end.

#include <set>

#include "channel/messages.h"

namespace instep::run {

class LineAssembler {
 public:
  struct Actions {
    std::function<void(int agent, const channel::report::Output&)> write;
    std::function<void(std::chrono::milliseconds, std::function<void()>)> after;
    // If the reader is keeping the ranks waiting, a pause in a line is not the rank's.
    std::function<bool()> is_flowing;
  };

  explicit LineAssembler(Actions actions) : actions_(std::move(actions)) {}

  // No bytes mean that the rank's stream has ended.
  void take(int agent, const channel::report::Output& output);
  void flush();

 private:
  using Key = std::pair<RankId, bool>;

  struct Source {
    int agent = 0;
    channel::report::Output origin;
    std::string held;
    bool has_ended = false;
    std::size_t total_bytes = 0;
    std::size_t line_bytes = 0;  // of the line that has no end yet
    std::size_t last_line_bytes = 0;
    long long line_start = 0;  // in ticks
    long long last_write = 0;
  };

  void note(Source& source, std::string_view bytes);
  void write(Source& source, std::string_view bytes);
  void write_held(Source& source, std::size_t count);
  bool has_paused(const Source& source) const;
  bool must_wait(const Source& source) const;
  void release_held();
  void tick();

  Actions actions_;
  std::map<Key, Source> sources_;
  std::set<Key> holding_;
  std::size_t held_bytes_ = 0;
  Source* open_ = nullptr;  // whose line has been begun on the stream
  std::optional<RankId> last_writer_;
  long long now_ = 0;
  long long last_write_ = 0;
  long long shared_until_ = 0;
  bool is_ticking_ = false;
};

}  // namespace instep::run
