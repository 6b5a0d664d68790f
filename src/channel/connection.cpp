#include "channel/connection.h"

#include <sys/socket.h>

#include <cerrno>

#include "os/local_socket.h"

namespace instep::channel {

Connection::Connection(os::EventLoop& loop, os::Descriptor socket, std::size_t longest,
                       Handlers handlers)
    : loop_(loop),
      socket_(std::move(socket)),
      handlers_(std::move(handlers)),
      is_framed_(longest != unframed),
      cutter_(longest) {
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

void Connection::secure(std::unique_ptr<Cipher> cipher) {
  cipher_ = std::move(cipher);
  take({});
}

std::string_view Connection::next_frames() const {
  return unsent_.empty() ? "" : std::string_view(*unsent_.front()).substr(sent_of_first_);
}

void Connection::drop_frames(std::size_t bytes) {
  sent_of_first_ += bytes;
  if (sent_of_first_ < unsent_.front()->size()) return;
  unsent_.pop_front();
  sent_of_first_ = 0;
}

void Connection::flush() {
  // A piece at a time, so that a frame that many connections share is never copied whole.
  constexpr std::size_t piece_bytes = 65536;
  while (socket_ && !awaits_room_) {
    if (cipher_ && encrypted_.empty() && !unsent_.empty() && cipher_->has_proof()) {
      const std::string_view plain = next_frames().substr(0, piece_bytes);
      if (!cipher_->encrypt(plain, encrypted_)) return end(EPROTO);
      drop_frames(plain.size());
    }
    const std::string_view bytes = cipher_ ? encrypted_ : next_frames();
    if (bytes.empty() || (link_ && !link_->may_write())) return;
    const std::size_t sent = send_some(bytes);
    cipher_ ? encrypted_.substr(sent).swap(encrypted_) : drop_frames(sent);
  }
}

// Returns how many need not be sent again.
std::size_t Connection::send_some(std::string_view bytes) {
  const auto sent = os::send_some(socket_.get(), bytes, enclosed_);
  const int code = errno;

  // If the peer is gone, reading will show it, after its last words.
  if (!sent && code != EPIPE) send_error_ = code;
  if (sent.value_or(bytes.size()) == bytes.size()) return bytes.size();
  awaits_room_ = true;
  if (!is_framed_) loop_.on_readable(socket_.get(), {});
  loop_.on_writable(socket_.get(), [this] {
    loop_.on_readable(socket_.get(), [this] { receive(); });
    loop_.on_writable(socket_.get(), {});
    awaits_room_ = false;
    flush();
  });
  return *sent;
}

void Connection::receive() {
  static std::array<char, std::size_t{1} << 20> buffer;
  const auto count = os::receive_some(socket_.get(), buffer, received_);
  if (!count) return;
  if (*count > 0) return take({buffer.data(), *count});
  const int code = errno != 0 ? errno : send_error_;
  // A peer that has given up during an outage resets the link.
  const bool gave_up = code == ECONNRESET && link_ && state_of_link(socket_.get()).is_silent;
  end(gave_up ? ETIMEDOUT : code);
}

void Connection::drain() {
  // A child that the peer left behind may hold the socket, and must not keep us reading.
  if (socket_) shutdown(socket_.get(), SHUT_RDWR);
  std::array<char, 4096> buffer;  // of its own, since another connection's handler may be running
  for (size_t count = 0; socket_ && (count = os::read_some(socket_.get(), buffer).value_or(0)) > 0;)
    take({buffer.data(), count});
  close();
}

void Connection::take(std::string_view bytes) {
  if (!is_framed_) return handlers_.message(bytes);
  std::string plain;
  if (cipher_) {
    plain.reserve(bytes.size());
    const bool is_sound = cipher_->decrypt(bytes, plain, encrypted_);
    flush();  // which tells the peer of a failure too
    if (!is_sound) return end(EPROTO);
    bytes = plain;
  }
  try {
    cutter_.feed(bytes, [this](std::string_view message) {
      if (socket_) handlers_.message(message);
    });
  } catch (const Malformed&) {
    end(EPROTO);
  }
}

os::Descriptor Connection::take_descriptor() {
  if (received_.empty()) return {};
  os::Descriptor oldest = std::move(received_.front());
  received_.erase(received_.begin());
  return oldest;
}

void Connection::watch_link(std::chrono::seconds patience, std::function<void()> silent) {
  if (!state_of_link(socket_.get()).is_open) return;
  link_ = std::make_shared<LinkWatch>(
      loop_, socket_.get(), patience,
      LinkWatch::Handlers{std::move(silent), [this] { flush(); }, [this] { end(ETIMEDOUT); }});
  link_->look_now_and_then();
}

bool Connection::has_delivered() const {
  return !link_ || (unsent_.empty() && encrypted_.empty() &&
                    !state_of_link(socket_.get()).has_unacknowledged);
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
  cipher_.reset();
  unsent_.clear();
  enclosed_.clear();
}

}  // namespace instep::channel
