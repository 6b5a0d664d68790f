#pragma once

#include "agent/node_context.h"

namespace instep::agent {

// Copies the launch's standard input to the node's ranks that read it.
class InputFeed {
 public:
  explicit InputFeed(NodeContext& context) : context_(context) {}

  void add_reader(RankId rank, os::Descriptor pipe) {
    if (!has_ended_) readers_[rank].pipe = std::move(pipe);
  }

  void remove_reader(RankId rank) {
    if (!readers_.contains(rank)) return;
    close(readers_[rank]);
    tell_progress();
  }

  // No bytes: the end.
  void feed(std::string_view bytes) {
    fed_ += std::ssize(bytes);
    has_ended_ |= bytes.empty();
    for (auto& [rank, reader] : readers_) {
      if (!reader.pipe) continue;
      reader.backlog.append(bytes);
      flush(reader);
    }
    tell_progress();
  }

 private:
  struct Reader {
    os::Descriptor pipe;
    std::string backlog;
  };

  void flush(Reader& reader) {
    const auto written = os::write_some(reader.pipe.get(), reader.backlog);
    reader.backlog.erase(0, written.value_or(0));
    if (!written || (has_ended_ && reader.backlog.empty())) return close(reader);
    const auto resume = [this, &reader] {
      flush(reader);
      tell_progress();
    };
    context_.loop.on_writable(reader.pipe.get(),
                              reader.backlog.empty() ? os::EventLoop::Callback() : resume);
  }

  void close(Reader& reader) {
    context_.loop.forget(reader.pipe.get());
    reader = {};
  }

  void tell_progress() {
    long long taken = -1;
    for (const auto& [rank, reader] : readers_) {
      const long long own = fed_ - std::ssize(reader.backlog);
      if (reader.pipe) taken = taken < 0 ? own : std::min(taken, own);
    }
    if (!has_ended_ && std::exchange(told_, taken) != taken)
      context_.send(channel::report::InputTaken{taken});
  }

  NodeContext& context_;
  std::map<RankId, Reader> readers_;
  long long fed_ = 0;
  long long told_ = 0;
  bool has_ended_ = false;
};

}  // namespace instep::agent
