// PMI messages over a socket.
#pragma once

#include "channel/connection.h"
#include "wireup/pmi/wire.h"

namespace instep::wireup {

class MessageSocket : public channel::Connection {
 public:
  struct Handlers {
    std::function<void(std::string_view)> message;  // one whole message; may throw Error
    std::function<void(const Error&)> fault;        // nothing more is handled after one
    std::function<void(int)> ended = [](int /*code*/) {};
  };

  MessageSocket(os::EventLoop& loop, os::Descriptor socket, const Handlers& handlers)
      : Connection(loop, std::move(socket), unframed,
                   {[this](std::string_view bytes) { cut(bytes); }, handlers.ended}),
        handlers_(handlers) {}

 private:
  void cut(std::string_view bytes) try {
    if (has_fault_) return;
    std::string_view rest = input_.append(bytes);
    while (const auto length = is_open() ? pmi::message_length(rest) : std::nullopt) {
      handlers_.message(rest.substr(0, *length));
      rest.remove_prefix(*length);
    }
    input_ = std::string(rest);
  } catch (const Error& error) {
    // The socket stays open, or the rank would die of that and be blamed for the wrong thing.
    has_fault_ = true;
    handlers_.fault(error);
  }

  Handlers handlers_;
  std::string input_;
  bool has_fault_ = false;
};

}  // namespace instep::wireup
