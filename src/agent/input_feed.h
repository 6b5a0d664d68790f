#pragma once

#include <functional>
#include <list>
#include <map>

#include "model/world.h"
#include "os/descriptor.h"
#include "os/event_loop.h"

namespace instep::agent {

// Copies the launch's standard input to the node's ranks that read it.
class InputFeed {
 public:
  // `taken` is told how many bytes the slowest reader has taken in all, or -1 if none is left.
  InputFeed(os::EventLoop& loop, std::function<void(long long)> taken)
      : loop_(loop), taken_(std::move(taken)) {}

  void add_reader(RankId rank, os::Descriptor pipe);
  void remove_reader(RankId rank);

  // No bytes: the end.
  void feed(std::string_view bytes);

 private:
  struct Reader {
    os::Descriptor pipe;
    std::string backlog;
  };

  void flush(Reader& reader);
  void close(Reader& reader);
  void tell_progress();

  os::EventLoop& loop_;
  std::function<void(long long)> taken_;
  std::map<RankId, Reader> readers_;
  long long fed_ = 0;
  long long told_ = 0;
  bool has_ended_ = false;
};

}  // namespace instep::agent
