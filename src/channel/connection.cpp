#include "channel/connection.h"

#include <cerrno>

#include "os/local_socket.h"

namespace instep::channel {

Connection::Connection(os::EventLoop& loop, os::Descriptor socket, std::size_t longest,
                       Handlers handlers)
    : loop_(loop), socket_(std::move(socket)), handlers_(std::move(handlers)), cutter_(longest) {
  loop_.on_readable(socket_.get(), [this] { receive(); });
}

std::string& Connection::own_tail() {
  const bool is_begun = unsent_.size() == 1 && sent_of_first_ > 0;
  if (unsent_.empty() || is_begun || unsent_.back().use_count() > 1) {
    unsent_.push_back(std::make_shared<std::string>());
  }
  return *unsent_.back();
}

void Connection::queue(SharedFrame frame) {
  if (socket_) unsent_.push_back(std::move(frame));
}

void Connection::flush() {
  while (socket_ && !awaits_room_ && !unsent_.empty()) {
    const std::string_view rest = std::string_view(*unsent_.front()).substr(sent_of_first_);
    const auto sent = os::send_some(socket_.get(), rest, enclosed_);
    // If the peer is gone, reading will show it, after its last words.
    if (!sent && errno != EPIPE) send_error_ = errno;
    if (sent.value_or(rest.size()) == rest.size()) {
      unsent_.pop_front();
      sent_of_first_ = 0;
      continue;
    }
    sent_of_first_ += *sent;
    awaits_room_ = true;
    loop_.on_writable(socket_.get(), [this] {
      loop_.on_writable(socket_.get(), {});
      awaits_room_ = false;
      flush();
    });
  }
}

void Connection::receive() {
  static std::array<char, std::size_t{1} << 20> buffer;
  const auto count = socket_ ? os::receive_some(socket_.get(), buffer, received_) : std::nullopt;
  if (!count) return;
  if (*count == 0) return end(errno != 0 ? errno : send_error_);
  try {
    cutter_.feed({buffer.data(), *count}, [this](std::string_view message) {
      if (socket_) handlers_.message(message);
    });
  } catch (const Malformed&) {
    end(EPROTO);
  }
}

void Connection::check_link() {
  if (socket_ && os::link_is_dead(socket_.get())) end(ETIMEDOUT);
}

void Connection::end(int code) {
  if (!socket_) return;
  close();
  handlers_.ended(code);
}

void Connection::close() {
  if (!socket_) return;
  loop_.forget(socket_.get());
  socket_.close();
  unsent_.clear();
  enclosed_.clear();
}

}  // namespace instep::channel
