// Messages over a socket, without ever blocking. It always reads: senders keep to their windows.
#pragma once

#include <boost/core/noncopyable.hpp>
#include <deque>

#include "channel/cipher.h"
#include "channel/frames.h"
#include "channel/link_watch.h"

namespace instep::channel {

// A frame that many connections send, and none copies.
using SharedFrame = std::shared_ptr<std::string>;

template <typename Message>
SharedFrame share(const Message& message) {
  auto frame = std::make_shared<std::string>();
  append_frame(*frame, message);
  return frame;
}

// Its handlers may close it, but must not destroy it.
class Connection : boost::noncopyable {
 public:
  struct Handlers {
    std::function<void(std::string_view)> message;  // may throw Malformed
    std::function<void(int code)> ended;            // errno's; 0: the peer closed it
  };

  // With this as `longest`, the handler gets the bytes as they come, for a protocol that is not
  // ours. Such a peer keeps to no window, so it is not read while it leaves our bytes unread.
  static constexpr std::size_t unframed = 0;

  Connection(os::EventLoop& loop, os::Descriptor socket, std::size_t longest, Handlers handlers);
  ~Connection() { close(); }

  // Before anything else. No message then passes either way until the peer has proved itself.
  void secure(std::unique_ptr<Cipher> cipher);

  template <typename Message>
  void send(const Message& message) {
    queue(message);
    flush();
  }

  void send_bytes(std::string_view bytes) {
    if (socket_ && !bytes.empty()) own_tail().append(bytes);
    flush();
  }
  // Hands on what the peer has sent so far, and closes.
  void drain();

  // It goes out at the next flush.
  template <typename Message>
  void queue(const Message& message) {
    if (socket_) append_frame(own_tail(), message);
  }
  void queue(SharedFrame frame);
  void flush();

  // On a local socket: these go along with the next bytes.
  void enclose(std::vector<os::Descriptor> descriptors) {
    for (os::Descriptor& each : descriptors) enclosed_.push_back(std::move(each));
  }
  std::vector<os::Descriptor> take_descriptors() { return std::exchange(received_, {}); }

  // The oldest that has come; empty if none has.
  os::Descriptor take_descriptor();

  // See LinkWatch. A local socket needs none, and gets none.
  void watch_link(std::chrono::seconds patience, std::function<void()> silent = {});

  // Whether the other host's kernel has all that was sent, whatever its process does.
  bool has_delivered() const;

  void close();
  bool is_local() const { return !link_; }
  bool is_open() const { return static_cast<bool>(socket_); }

 private:
  std::string& own_tail();
  std::string_view next_frames() const;
  void drop_frames(std::size_t bytes);
  std::size_t send_some(std::string_view bytes);
  void receive();
  void take(std::string_view bytes);
  void end(int code);

  os::EventLoop& loop_;
  os::Descriptor socket_;
  Handlers handlers_;
  bool is_framed_;
  FrameCutter cutter_;
  std::shared_ptr<LinkWatch> link_;
  std::unique_ptr<Cipher> cipher_;
  std::string encrypted_;  // and not yet sent
  std::deque<SharedFrame> unsent_;
  std::size_t sent_of_first_ = 0;
  bool awaits_room_ = false;
  int send_error_ = 0;
  std::vector<os::Descriptor> enclosed_;
  std::vector<os::Descriptor> received_;
};

}  // namespace instep::channel
