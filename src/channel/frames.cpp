#include "channel/frames.h"

namespace instep::channel {

// As far as `start` shows.
std::size_t FrameCutter::frame_bytes(std::string_view start) const {
  if (start.size() < frame_header_bytes) return frame_header_bytes;
  const std::size_t length =
      boost::endian::load_little_u32(reinterpret_cast<const unsigned char*>(start.data()));
  if (length == 0 || length > longest_) throw Malformed();
  return frame_header_bytes + length;
}

void FrameCutter::feed(std::string_view bytes,
                       const std::function<void(std::string_view)>& message) {
  while (!bytes.empty()) {
    if (unfinished_.empty() && bytes.size() >= frame_bytes(bytes)) {
      const std::string_view frame = bytes.substr(0, frame_bytes(bytes));
      bytes.remove_prefix(frame.size());
      message(frame.substr(frame_header_bytes));
      continue;
    }
    const std::string_view part = bytes.substr(0, frame_bytes(unfinished_) - unfinished_.size());
    // An honest frame of output is then copied once.
    constexpr std::size_t most_on_trust = 1 << 19;
    unfinished_.reserve(std::min(frame_bytes(unfinished_), most_on_trust));
    unfinished_.append(part);
    bytes.remove_prefix(part.size());
    if (unfinished_.size() < frame_bytes(unfinished_)) continue;
    const std::string frame = std::exchange(unfinished_, {});
    message(std::string_view(frame).substr(frame_header_bytes));
  }
}

}  // namespace instep::channel
