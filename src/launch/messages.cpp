#include "launch/messages.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

namespace instep::launch {
namespace {

// A frame is: the mark; the kind, world, rank, value, flags, time and stand-in, each ended by a
// space; the text; a newline. In the text the stand-in, a byte that it lacks, replaces each
// newline.
constexpr char frame_mark = '\x1e';
constexpr std::size_t header_numbers = 7;
constexpr char usual_stand_in = '\x1f';

// A byte that `text` lacks. It shortens the text if it has them all.
char choose_stand_in(std::string_view& text) {
  if (text.find(usual_stand_in) == std::string_view::npos) return usual_stand_in;
  std::array<bool, 256> seen{};
  seen['\n'] = true;
  std::size_t length = 0;
  for (std::size_t kinds = 1; length < text.size() && kinds < seen.size() - 1; ++length) {
    kinds += std::exchange(seen[static_cast<unsigned char>(text[length])], true) ? 0 : 1;
  }
  text = text.substr(0, length);
  return static_cast<char>(std::find(seen.begin(), seen.end(), false) - seen.begin());
}

void replace_bytes(std::string& text, std::size_t from, char old_byte, char new_byte) {
  for (char& byte : std::span(text).subspan(from)) byte = byte == old_byte ? new_byte : byte;
}

void append_number(long long number, std::string& stream) {
  char digits[24];
  stream.append(digits, std::to_chars(std::begin(digits), std::end(digits), number).ptr)
      .push_back(' ');
}

struct OrderHeader {
  std::uint32_t kind;
  std::int32_t value;
  std::uint32_t size;
};

}  // namespace

void encode(const Event& event, std::string& stream) {
  const bool is_output = event.kind == Event::Kind::out || event.kind == Event::Kind::err ||
                         event.kind == Event::Kind::binding;
  std::string_view rest = event.text;
  do {
    const std::size_t start = stream.size();
    stream.push_back(frame_mark);
    for (const long long number :
         {static_cast<long long>(event.kind), 1LL * event.rank.world, 1LL * event.rank.rank,
          event.value, 1LL * event.flags, event.time}) {
      append_number(number, stream);
    }
    constexpr std::size_t stand_in_and_newline = 5;
    std::string_view piece =
        rest.substr(0, longest_frame - (stream.size() - start) - stand_in_and_newline);
    const char stand_in = choose_stand_in(piece);
    append_number(static_cast<unsigned char>(stand_in), stream);
    stream.append(piece);
    replace_bytes(stream, stream.size() - piece.size(), '\n', stand_in);
    stream.push_back('\n');
    rest.remove_prefix(piece.size());
  } while (is_output && !rest.empty());
}

void encode(const Order& order, std::string& stream) {
  const OrderHeader header{static_cast<std::uint32_t>(order.kind), order.value,
                           static_cast<std::uint32_t>(order.text.size())};
  stream.append(reinterpret_cast<const char*>(&header), sizeof header).append(order.text);
}

bool EventDecoder::decode(std::string_view frame, const EventSink& sink) {
  std::array<long long, header_numbers> numbers{};
  const char* end = frame.data() + frame.size();
  const char* at = frame.data();
  for (long long& number : numbers) {
    const auto parsed = std::from_chars(at, end, number);
    if (parsed.ec != std::errc{} || parsed.ptr == end || *parsed.ptr != ' ') return false;
    at = parsed.ptr + 1;
  }
  if (numbers[0] < 0 || numbers[0] > static_cast<int>(Event::Kind::last)) return false;
  text_.assign(at, end);
  replace_bytes(text_, 0, static_cast<char>(numbers[6]), '\n');
  sink({static_cast<Event::Kind>(numbers[0]),
        {static_cast<int>(numbers[1]), static_cast<int>(numbers[2])},
        numbers[3],
        text_,
        static_cast<unsigned>(numbers[4]),
        numbers[5]});
  return true;
}

void EventDecoder::feed(std::string_view bytes, const EventSink& sink,
                        const std::function<void(std::string_view)>& stray) {
  for (auto end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
    std::string_view line = bytes.substr(0, end + 1);
    bytes.remove_prefix(line.size());
    if (!partial_.empty()) line = partial_.append(line);
    const auto mark = std::min(line.find(frame_mark), line.size());
    if (mark > 0 && line != "\n") stray(line.substr(0, mark));
    if (mark < line.size() && !decode(line.substr(mark + 1, line.size() - mark - 2), sink))
      stray(line.substr(mark));
    partial_.clear();
  }
  partial_.append(bytes);
}

void OrderDecoder::feed(std::string_view bytes, const std::function<void(const Order&)>& sink) {
  std::string_view rest = partial_.append(bytes);
  for (OrderHeader header{}; rest.size() >= sizeof header;
       rest.remove_prefix(sizeof header + header.size)) {
    std::memcpy(&header, rest.data(), sizeof header);
    if (rest.size() - sizeof header < header.size) break;
    sink({static_cast<Order::Kind>(header.kind), header.value,
          rest.substr(sizeof header, header.size)});
  }
  partial_ = std::string(rest);
}

}  // namespace instep::launch
