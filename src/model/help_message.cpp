#include "model/help_message.h"

#include <vector>

namespace instep {

// A file, a topic and a text, each after its length. What lies between them depends on the build.
std::optional<HelpMessage> unpack_help(std::string_view packed) {
  std::vector<std::string> texts;
  while (packed.size() > 4) {
    std::size_t length = 0;
    for (const unsigned char byte : packed.substr(0, 4)) length = length << 8U | byte;
    const bool is_text = length > 1 && packed.find('\0', 4) == length + 3;
    if (is_text) texts.emplace_back(packed.substr(4, length - 1));
    packed.remove_prefix(is_text ? 4 + length : 1);
  }
  if (texts.size() != 3) return std::nullopt;
  return HelpMessage{texts[0] + " / " + texts[1], texts[2]};
}

}  // namespace instep
