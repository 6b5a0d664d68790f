#include "mpirun/run/line_assembler.h"

namespace instep::run {
namespace {

// Time is counted in ticks, so that it stands still while mpirun or its reader does.
constexpr std::chrono::milliseconds tick_length(50);
constexpr int ticks_to_be_alone = 5;
constexpr int ticks_for_prompt = 4;
constexpr int ticks_for_line = 60;
constexpr std::size_t most_held_bytes = std::size_t{64} << 20;

}  // namespace

void LineAssembler::note(Source& source, std::string_view bytes) {
  const std::size_t whole = bytes.rfind('\n') + 1;
  if (whole > 0) {
    const std::size_t before = bytes.substr(0, whole - 1).rfind('\n') + 1;
    source.last_line_bytes = whole - before + (before == 0 ? source.line_bytes : 0);
    source.line_bytes = 0;
  }
  if (source.line_bytes == 0) source.line_start = now_;
  source.line_bytes += bytes.size() - whole;
  source.total_bytes += bytes.size();
  source.last_write = now_;
  if (last_writer_ && last_writer_ != source.origin.rank)
    shared_until_ = last_write_ + ticks_to_be_alone;
  last_writer_ = source.origin.rank;
  last_write_ = now_;
  if (!std::exchange(is_ticking_, true)) actions_.after(tick_length, [this] { tick(); });
}

void LineAssembler::take(int agent, const channel::report::Output& output) {
  const Key key{output.rank, output.is_err};
  Source& source = sources_.try_emplace(key, Source{agent, output}).first->second;
  std::string_view bytes = output.bytes;
  source.has_ended = bytes.empty();
  if (!bytes.empty()) note(source, bytes);
  // Most output is whole lines that need not wait, and is not copied.
  if (!must_wait(source) && source.held.empty()) {
    const std::size_t whole = bytes.rfind('\n') + 1;
    write(source, bytes.substr(0, whole));
    bytes.remove_prefix(whole);
  }
  source.held.append(bytes);
  held_bytes_ += bytes.size();
  if (!source.held.empty()) holding_.insert(key);
  if (held_bytes_ > most_held_bytes) return flush();
  release_held();
}

void LineAssembler::write(Source& source, std::string_view bytes) {
  if (bytes.empty()) return;
  source.origin.bytes = bytes;
  actions_.write(source.agent, source.origin);
  source.origin.continues_line = !bytes.ends_with('\n');
  open_ = source.origin.continues_line ? &source : nullptr;
}

void LineAssembler::write_held(Source& source, std::size_t count) {
  write(source, std::string_view(source.held).substr(0, count));
  held_bytes_ -= count;
  source.held = source.held.substr(count);
}

// A prompt is short, and stands among short lines. Any other piece, or one that ends where a stdio
// buffer does, is most likely a line that the rank is still writing.
bool LineAssembler::has_paused(const Source& source) const {
  const bool is_prompt =
      std::max(source.line_bytes, source.last_line_bytes) < 1024 && source.total_bytes % 4096 != 0;
  return source.has_ended || source.line_bytes > limits::whole_line_bytes ||
         (is_prompt ? now_ - source.line_start > ticks_for_prompt
                    : now_ - source.last_write > ticks_for_line);
}

bool LineAssembler::must_wait(const Source& source) const {
  return open_ != nullptr && open_->origin.rank != source.origin.rank && !has_paused(*open_);
}

// First the end of the open line, then whole lines, and then a start that may go.
void LineAssembler::release_held() {
  if (Source* source = open_) {
    const std::size_t whole = source->held.rfind('\n') + 1;
    write_held(*source, whole > 0 ? whole : source->held.size());
  }
  for (const bool takes_starts : {false, true}) {
    std::erase_if(holding_, [&](const Key& key) {
      Source& source = sources_.at(key);
      if (must_wait(source)) return false;
      const bool is_alone = now_ >= shared_until_;
      write_held(source,
                 takes_starts && (is_alone || has_paused(source))
                     ? source.held.size()
                     : source.held.size() - std::min(source.line_bytes, source.held.size()));
      return source.held.empty();
    });
  }
}

void LineAssembler::tick() {
  if (actions_.is_flowing()) ++now_;
  release_held();
  is_ticking_ = !holding_.empty() || now_ <= last_write_ + ticks_to_be_alone;
  if (is_ticking_) return actions_.after(tick_length, [this] { tick(); });
  // Nothing waits, so how long it stays quiet need not be counted.
  if (open_ == nullptr) now_ += ticks_for_line;
}

void LineAssembler::flush() {
  for (const Key& key : std::exchange(holding_, {}))
    write_held(sources_.at(key), sources_.at(key).held.size());
}

}  // namespace instep::run
