#include "launch/line_formatter.h"

#include <fmt/format.h>

#include <ctime>

#include "model/limits.h"

namespace instep::launch {
namespace {

constexpr long long microseconds_per_second = 1'000'000;

std::string calendar_time(long long microseconds) {
  const std::time_t seconds = microseconds / microseconds_per_second;
  char text[32];
  const std::string_view line = ctime_r(&seconds, text);
  return std::string(line.substr(0, line.find('\n')));
}

}  // namespace

LineFormatter::LineFormatter(Console console, PatternFacts facts, Write write)
    : console_(std::move(console)),
      facts_(std::move(facts)),
      write_(std::move(write)),
      start_time_(facts_.microseconds_now()) {
  for (std::size_t i = 0; i < facts_.nodes.size(); ++i) node_indexes_.emplace(facts_.nodes[i], i);
}

void LineFormatter::observe(const Event& event) {
  if (console_.only_rank && event.rank.rank != *console_.only_rank) return;
  if (event.kind == Event::Kind::out || event.kind == Event::Kind::err) {
    add(event.rank, event.kind == Event::Kind::err, event.text);
  } else if (event.kind == Event::Kind::out_paused || event.kind == Event::Kind::err_paused) {
    release(event.rank, event.kind == Event::Kind::err_paused);
  } else if (event.kind == Event::Kind::started) {
    Source& source = sources_[event.rank];
    source.pid = event.value;
    source.node = event.text;
    source.node_index = node_indexes_.try_emplace(source.node, node_indexes_.size()).first->second;
    source.out.file = expand(console_.out.file, event.rank, source);
    source.err.file =
        console_.merge_err_into_out ? "" : expand(console_.err.file, event.rank, source);
    if (!source.out.file.empty()) write_(source.out.file, false, {});
    if (!source.err.file.empty()) write_(source.err.file, true, {});
  }
}

void LineFormatter::finish() {
  for (const auto& source : sources_) {
    release(source.first, false);
    release(source.first, true);
  }
}

void LineFormatter::add(RankId rank, bool is_err, std::string_view bytes) {
  Source& source = sources_[rank];
  Stream& stream = is_err ? source.err : source.out;
  // A lone rank has nobody to be mixed up with.
  const bool is_alone = facts_.ranks == 1 && sources_.size() == 1;
  const std::size_t whole = is_alone ? bytes.size() : bytes.rfind('\n') + 1;
  if (whole > 0) {
    release(rank, is_err);
    emit(rank, source, is_err, bytes.substr(0, whole));
  }
  stream.unended.append(bytes.substr(whole));
  if (stream.unended.size() > limits::whole_line_bytes) release(rank, is_err);
}

void LineFormatter::release(RankId rank, bool is_err) {
  Source& source = sources_[rank];
  std::string& unended = (is_err ? source.err : source.out).unended;
  if (unended.empty()) return;
  emit(rank, source, is_err, unended);
  constexpr std::size_t worth_keeping = 4096;
  unended.capacity() > worth_keeping ? std::string().swap(unended) : unended.clear();
}

void LineFormatter::emit(RankId rank, Source& source, bool is_err, std::string_view bytes) {
  const StreamFormat& format = is_err ? console_.err : console_.out;
  Stream& stream = is_err ? source.err : source.out;
  if (!format.prefix.empty()) {
    const std::string prefix = expand(format.prefix, rank, source);
    prefixed_.clear();
    while (!bytes.empty()) {
      const std::string_view line = bytes.substr(0, std::min(bytes.find('\n'), bytes.size()) + 1);
      prefixed_.append(stream.in_line ? "" : prefix).append(line);
      stream.in_line = !line.ends_with('\n');
      bytes.remove_prefix(line.size());
    }
    bytes = prefixed_;
  }
  if (!stream.file.empty()) write_(stream.file, is_err, bytes);
  if (format.to_console) write_({}, is_err, bytes);
}

std::string LineFormatter::expand(std::string_view pattern, RankId rank,
                                  const Source& source) const {
  const auto meaning = [&](char escape) -> std::string {
    switch (escape) {
      case 'r':
        return std::to_string(rank.rank);
      case 'R':
        return fmt::format("{:0{}}", rank.rank, std::to_string(facts_.ranks).size());
      case 'g':
        return std::to_string(rank.world);
      case 'j':
        return std::to_string(rank.world + 1);
      case 'h':
        return source.node;
      case 'p':
        return std::to_string(source.node_index);
      case 'P':
        return std::to_string(source.pid);
      case 'L':
        return std::to_string(facts_.launcher_pid);
      case 'H':
        return facts_.launch_node;
      case 'T':
        return calendar_time(facts_.microseconds_now());
      case 't': {
        const long long elapsed = facts_.microseconds_now() - start_time_;
        return fmt::format("{}.{:06}", elapsed / microseconds_per_second,
                           elapsed % microseconds_per_second);
      }
      default:
        return {escape};
    }
  };
  std::string text;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    text += pattern[i] == '%' && i + 1 < pattern.size() ? meaning(pattern[++i])
                                                        : std::string(1, pattern[i]);
  }
  return text;
}

}  // namespace instep::launch
