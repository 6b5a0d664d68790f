// A frame is a message, after its length in four bytes with the lowest first.
#pragma once

#include <boost/endian/conversion.hpp>

#include "channel/codec.h"

namespace instep::channel {

constexpr std::size_t frame_header_bytes = 4;

template <typename Message>
void append_frame(std::string& stream, const Message& message) {
  const std::size_t start = stream.size();
  stream.append(frame_header_bytes, '\0');
  Writer(stream).each(message);
  boost::endian::store_little_u32(
      reinterpret_cast<unsigned char*>(&stream[start]),
      static_cast<std::uint32_t>(stream.size() - start - frame_header_bytes));
}

// Cuts a stream into messages, and keeps only what it has of an unfinished one.
class FrameCutter {
 public:
  explicit FrameCutter(std::size_t longest) : longest_(longest) {}

  // Throws Malformed as soon as a frame announces more than the longest.
  void feed(std::string_view bytes, const std::function<void(std::string_view)>& message);

 private:
  std::size_t frame_bytes(std::string_view start) const;

  std::size_t longest_;
  std::string unfinished_;
};

}  // namespace instep::channel
