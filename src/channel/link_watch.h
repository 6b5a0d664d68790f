// Keeps a TCP link through an outage, for as long as Slurm would wait for the node, and no longer.
//
// An idle link is left to the kernel, which probes it and ends it in time. It tells nobody of
// probes that go unanswered, so whoever wants to hear of `silent` looks four times a minute. With
// bytes on their way the kernel would give up too soon, or on a reader that is only suspended. So
// then it is told to wait for ever, and we look until they have arrived.
#pragma once

#include "os/event_loop.h"

namespace instep::channel {

struct LinkState {
  bool is_open = false;
  bool has_unacknowledged = false;
  bool is_silent = false;  // for ten seconds or more, although it was asked again and again
};

LinkState state_of_link(int socket);

class LinkWatch : public std::enable_shared_from_this<LinkWatch> {
 public:
  struct Handlers {
    std::function<void()> silent;  // once
    std::function<void()> answers_again;
    std::function<void()> dead;
  };

  // A `patience` of zero has no end. Must be owned by a shared_ptr.
  LinkWatch(os::EventLoop& loop, int socket, std::chrono::seconds patience, Handlers handlers);

  // For as long as there is a `silent` handler to call.
  void look_now_and_then();

  // Ask before each write. Bytes that wait with us go out as soon as the link is back, whereas the
  // kernel would try them ever more seldom.
  bool may_write();

 private:
  void look_soon();
  void look();
  void leave_to_kernel();

  os::EventLoop& loop_;
  int socket_;
  std::chrono::seconds patience_;
  Handlers handlers_;
  std::chrono::seconds silence_{};  // counted look by look, so that our own suspension adds none
  bool is_kernels_ = true;
  bool will_look_ = false;
};

}  // namespace instep::channel
