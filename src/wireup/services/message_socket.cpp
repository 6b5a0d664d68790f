// Reads, cuts and writes the messages.
#include "wireup/services/message_socket.h"

#include <sys/socket.h>

#include <cerrno>

#include "wireup/pmi/wire.h"

namespace instep::wireup {

std::shared_ptr<MessageSocket> MessageSocket::open(os::EventLoop& loop, os::Descriptor socket,
                                                   Handlers handlers) {
  auto channel = std::make_shared<MessageSocket>(loop, std::move(socket), std::move(handlers));
  channel->watch();
  return channel;
}

MessageSocket::MessageSocket(os::EventLoop& loop, os::Descriptor socket, Handlers handlers)
    : loop_(loop), socket_(std::move(socket)), handlers_(std::move(handlers)) {}

void MessageSocket::send(std::string_view bytes) {
  if (!socket_ || bytes.empty()) return;
  const bool was_waiting = !output_.empty();
  output_.append(bytes);
  if (was_waiting) return;
  flush();
  if (!output_.empty()) watch();
}

void MessageSocket::finish() {
  const auto keep_alive = shared_from_this();
  // A child that the rank left behind may hold the socket, and must not keep us reading.
  if (socket_) shutdown(socket_.get(), SHUT_RDWR);
  while (!delivering_ && receive() > 0) output_.clear();
  close();
}

void MessageSocket::close() {
  if (!socket_) return;
  loop_.forget(socket_.get());
  socket_.close();
}

std::size_t MessageSocket::receive() {
  if (!socket_ || faulted_) return 0;
  const auto keep_alive = shared_from_this();  // a handler may drop its owner's pointer
  char buffer[16384];
  const auto count = os::read_some(socket_.get(), buffer);
  if (!count) return 0;
  if (*count == 0) {
    close();
    if (handlers_.end) handlers_.end();
    return 0;
  }
  input_.append(buffer, *count);
  deliver();
  return *count;
}

void MessageSocket::deliver() {
  delivering_ = true;
  std::string_view rest = input_;
  try {
    while (socket_) {
      const auto length = pmi::message_length(rest);
      if (!length) break;
      handlers_.message(rest.substr(0, *length));
      rest.remove_prefix(*length);
    }
    input_.erase(0, input_.size() - rest.size());
    if (input_.empty()) input_.shrink_to_fit();
  } catch (const Error& error) {
    // The socket stays open, or the rank would die of that and be blamed for the wrong thing.
    faulted_ = true;
    watch();
    handlers_.fault(error);
  }
  delivering_ = false;
}

void MessageSocket::flush() {
  const ssize_t count = ::send(socket_.get(), output_.data(), output_.size(), MSG_NOSIGNAL);
  if (count >= 0) {
    output_.erase(0, count);
    if (output_.empty()) output_.shrink_to_fit();
  } else if (errno != EAGAIN && errno != EINTR) {
    output_.clear();  // the peer is gone, which reading will show
  }
}

void MessageSocket::watch() {
  if (!socket_) return;
  os::EventLoop::Callback readable;
  os::EventLoop::Callback writable;
  if (!output_.empty()) {
    writable = [this] {
      flush();
      if (output_.empty()) watch();
    };
  } else if (!faulted_) {
    readable = [this] { receive(); };
  }
  loop_.on_readable(socket_.get(), std::move(readable));
  loop_.on_writable(socket_.get(), std::move(writable));
}

}  // namespace instep::wireup
