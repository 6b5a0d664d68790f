#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "model/error.h"

namespace instep::os {

// "cannot <action>: <the text of errno>".
Error system_error(std::string_view action);

// Owns a file descriptor. Everything here opens with close-on-exec.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    other.close();
    return *this;
  }
  ~Descriptor() { close(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  void close();

 private:
  int number_ = -1;
};

// A connection to a child. Our end does not block; the child's does.
struct Link {
  Descriptor ours;
  Descriptor theirs;
};

Link pipe_from_child();
Link pipe_to_child();
Link socket_to_child();

void set_nonblocking(int descriptor);
void set_option(int socket, int level, int name, int value);

// Bytes read: 0 at the end of the stream or when it broke, none when there is nothing yet.
std::optional<std::size_t> read_some(int descriptor, std::span<char> buffer);

// Bytes written: 0 when there is no room yet, none when the stream broke, with errno set.
std::optional<std::size_t> write_some(int descriptor, std::string_view bytes);

// Waits for room as needed. False when the stream broke, with errno set.
bool write_all(int descriptor, std::string_view bytes);

}  // namespace instep::os
