// PMI messages over a socket, without ever blocking. While the peer leaves what we sent
// unread, we read nothing from it, so neither buffer grows without bound.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "model/error.h"
#include "os/descriptor.h"
#include "os/event_loop.h"

namespace instep::wireup {

class MessageSocket : public std::enable_shared_from_this<MessageSocket> {
 public:
  struct Handlers {
    std::function<void(std::string_view)> message;  // one whole message; may throw Error
    std::function<void(const Error&)> fault;        // nothing more is read after one
    std::function<void()> end;                      // optional: the peer closed
  };

  static std::shared_ptr<MessageSocket> open(os::EventLoop& loop, os::Descriptor socket,
                                             Handlers handlers);
  MessageSocket(os::EventLoop& loop, os::Descriptor socket, Handlers handlers);
  ~MessageSocket() { close(); }

  void send(std::string_view bytes);
  // Handles what the peer has sent so far, and closes.
  void finish();
  void close();
  bool is_open() const { return static_cast<bool>(socket_); }

 private:
  std::size_t receive();
  void deliver();
  void flush();
  void watch();

  os::EventLoop& loop_;
  os::Descriptor socket_;
  Handlers handlers_;
  std::string input_;
  std::string output_;
  bool delivering_ = false;
  bool faulted_ = false;
};

}  // namespace instep::wireup
