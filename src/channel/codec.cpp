#include "channel/codec.h"

namespace instep::channel {
namespace {

constexpr unsigned bits_in_a_byte = 7;
constexpr unsigned more_follows = 1U << bits_in_a_byte;

}  // namespace

// The sign goes in the lowest bit, so that -1 is as short as 1.
void Writer::put_number(std::int64_t number) {
  auto bits = static_cast<std::uint64_t>(number) << 1U;
  if (number < 0) bits = ~bits;
  for (; bits >= more_follows; bits >>= bits_in_a_byte) {
    bytes_.push_back(static_cast<char>(bits | more_follows));
  }
  bytes_.push_back(static_cast<char>(bits));
}

void Writer::put(std::string_view text) {
  put(text.size());
  bytes_.append(text);
}

std::int64_t Reader::take_number() {
  std::uint64_t bits = 0;
  for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += bits_in_a_byte) {
    const std::uint64_t byte = static_cast<unsigned char>(rest_.front());
    rest_.remove_prefix(1);
    bits |= (byte % more_follows) << shift;
    if (byte < more_follows)
      return static_cast<std::int64_t>(bits % 2 == 0 ? bits / 2 : ~(bits / 2));
  }
  throw Malformed();
}

// Every item takes a byte at least.
std::size_t Reader::take_length() {
  const auto length = static_cast<std::size_t>(take_number());
  if (length > rest_.size()) throw Malformed();
  return length;
}

void Reader::take(std::string_view& text) {
  const std::size_t length = take_length();
  text = rest_.substr(0, length);
  rest_.remove_prefix(length);
}

void Reader::take(std::string& text) {
  std::string_view view;
  take(view);
  text = view;
}

void Reader::take(Layout& layout) {
  std::vector<Layout::Run> runs;
  take(runs);
  layout = {};
  for (const Layout::Run& run : runs) {
    const double size = 1.0 * run.nodes * run.ranks_each * run.rounds;
    if (run.first_node < 0 || run.nodes < 1 || run.ranks_each < 1 || run.rounds < 1 ||
        run.first_node > limits::nodes - run.nodes || size > limits::ranks - layout.size()) {
      throw Malformed();
    }
    layout.append(run);
  }
}

}  // namespace instep::channel
