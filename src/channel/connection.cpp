#include "channel/connection.h"

#include <cerrno>

#include "os/local_socket.h"
#include "os/tcp_link.h"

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
  while (socket_ && !awaits_room_ && !unsent_.empty() && (!link_ || link_->may_write())) {
    const std::string_view rest = std::string_view(*unsent_.front()).substr(sent_of_first_);
    auto sent = os::send_some(socket_.get(), rest, enclosed_);
    const int code = errno;
    if (!sent && link_ && link_->outlives_error()) sent = 0;
    // If the peer is gone, reading will show it, after its last words.
    if (!sent && code != EPIPE) send_error_ = code;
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
  const int code = count.value_or(0) == 0 ? errno : 0;
  if ((code != 0 && link_ && link_->outlives_error()) || !count) return;
  if (*count == 0) return end(code != 0 ? code : send_error_);
  try {
    cutter_.feed({buffer.data(), *count}, [this](std::string_view message) {
      if (socket_) handlers_.message(message);
    });
  } catch (const Malformed&) {
    end(EPROTO);
  }
}

void Connection::watch_link(std::chrono::seconds patience, std::function<void()> silent) {
  if (!os::state_of_link(socket_.get()).is_open) return;
  link_ = std::make_shared<LinkWatch>(
      loop_, socket_.get(), patience,
      LinkWatch::Handlers{std::move(silent), [this] { flush(); }, [this] { end(ETIMEDOUT); }});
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
  link_.reset();
  unsent_.clear();
  enclosed_.clear();
}

}  // namespace instep::channel
