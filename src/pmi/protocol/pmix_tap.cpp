#include "pmi/protocol/pmix_tap.h"

#include <algorithm>
#include <cstring>

// Since PMIx 2.1 a message is a 16-byte header with the body's length at offset 8, and a body that
// starts with a count of one and a command byte. The length is big-endian, except in the greeting.
// How counts and numbers are packed differs by version, so the tap learns it from the client's
// first request, which is always command 0 and nothing else.
namespace instep::pmi {
namespace {

constexpr std::size_t pmix_header_bytes = 16;
constexpr std::size_t pmix_length_offset = 8;
constexpr std::size_t inspected_bytes = 16;
constexpr char abort_command = 1;
constexpr char finalize_command = 5;

std::uint32_t big_endian_number(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char byte : bytes.substr(0, 4))
    number = number << 8 | static_cast<unsigned char>(byte);
  return number;
}

// From PMIx 4: seven bits to a byte, lowest first, with the sign as the lowest bit.
int flexible_number(std::string_view bytes) {
  std::uint64_t number = 0;
  for (std::size_t i = 0; i < std::min<std::size_t>(bytes.size(), 5); ++i) {
    number |= static_cast<std::uint64_t>(bytes[i] & 0x7f) << (7 * i);
    if ((bytes[i] & 0x80) == 0) break;
  }
  return static_cast<int>((number & 1) != 0 ? ~(number >> 1) : number >> 1);
}

std::size_t body_length(std::string_view header, bool is_greeting) {
  std::uint32_t in_host_order = 0;
  std::memcpy(&in_host_order, &header[pmix_length_offset], sizeof in_host_order);
  return is_greeting ? in_host_order : big_endian_number(header.substr(pmix_length_offset));
}

}  // namespace

std::size_t PmixTap::bytes_wanted() const {
  if (start_.size() < pmix_header_bytes) return pmix_header_bytes;
  return pmix_header_bytes + std::min(body_length(start_, !greeted_), inspected_bytes);
}

std::optional<int> PmixTap::inspect() {
  using namespace std::string_view_literals;
  if (!greeted_) return std::nullopt;
  std::string_view body = std::string_view(start_).substr(pmix_header_bytes);
  if (first_request_.empty()) {
    lost_ = body != "\2\0"sv && body != "\0\0\0\1\0"sv;
    first_request_ = start_;
    if (!lost_) state_ = State::initialized;
    return std::nullopt;
  }
  const std::size_t count_bytes = first_request_.size() - pmix_header_bytes - 1;
  if (body.size() <= count_bytes) return std::nullopt;
  if (body[count_bytes] == finalize_command) state_ = State::finalized;
  if (body[count_bytes] != abort_command) return std::nullopt;
  body.remove_prefix(std::min(2 * count_bytes + 1, body.size()));
  return count_bytes == 1 ? flexible_number(body) : static_cast<int>(big_endian_number(body));
}

std::optional<int> PmixTap::feed(std::string_view bytes, std::string& forward) {
  std::optional<int> aborted;
  while (!bytes.empty() && !lost_) {
    const std::string_view piece =
        bytes.substr(0, to_skip_ > 0 ? to_skip_ : bytes_wanted() - start_.size());
    bytes.remove_prefix(piece.size());
    if (to_skip_ > 0) {
      to_skip_ -= piece.size();
      if (!dropping_) forward.append(piece);
      continue;
    }
    if (start_.append(piece).size() < bytes_wanted()) continue;
    to_skip_ = pmix_header_bytes + body_length(start_, !greeted_) - start_.size();
    const std::optional<int> status = inspect();
    dropping_ = status.has_value();
    if (status) aborted = status;
    if (!dropping_) forward.append(start_);
    start_.clear();
    greeted_ = true;
  }
  forward.append(bytes);
  return aborted;
}

std::string PmixTap::finalize_message() const {
  if (state_ != State::initialized || (to_skip_ > 0 && !dropping_)) return {};
  return first_request_.substr(0, first_request_.size() - 1) + finalize_command;
}

void mend_universe_size(std::string& from_server, const UniverseMending& sizes) {
  // PMIx 4 packs PMIX_UINT32, and then seven bits to a byte.
  const auto packed = [](unsigned number) {
    std::string bytes = "\x0e";
    for (; number >= 0x80; number >>= 7U) bytes.push_back(static_cast<char>(number | 0x80U));
    return bytes + static_cast<char>(number);
  };
  const std::string wrong = packed(sizes.step_size);
  const std::string right = packed(sizes.universe_size);
  constexpr std::string_view key = "pmix.univ.size";
  for (std::size_t at = 0; (at = from_server.find(key, at)) != std::string::npos; ++at) {
    // The key's NUL, and perhaps a byte of flags, come between.
    const std::size_t gap = from_server.substr(at + key.size(), 2 + wrong.size()).find(wrong);
    if (gap != std::string::npos && right.size() == wrong.size()) {
      from_server.replace(at + key.size() + gap, right.size(), right);
    } else {
      from_server.replace(at, key.size(), "pmix.step.size");
    }
  }
}

}  // namespace instep::pmi
