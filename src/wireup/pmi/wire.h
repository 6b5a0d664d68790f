#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace instep::pmi {

// A longer message ends the launch. Only a spawn with a long command line comes near.
constexpr std::size_t message_bytes = std::size_t{256} << 10;

// The buffer that clients are told to use for a value, with its final NUL. Some crash with more.
constexpr std::size_t value_buffer_bytes = 1024;

// PMI-1 sends lines, "cmd=get key=a\n", and for a spawn blocks of lines from "mcmd=spawn" to
// "endcmd". PMI-2 starts with one such line, and goes on in frames, "    14cmd=kvs-fence;".
enum class Version { one, two };

using Fields = std::vector<std::pair<std::string, std::string>>;

struct Message {
  Version version = Version::one;
  std::string command;
  Fields fields;

  std::optional<std::string_view> find(std::string_view key) const;
  // These throw Error if the field is missing, or is not a number from 0 to INT_MAX.
  std::string_view text(std::string_view key) const;
  int number(std::string_view key) const;

  bool operator==(const Message&) const = default;
};

// The length of the message that `stream` starts with; none while it is incomplete. Throws Error,
// worded to follow a rank's name, as soon as it is plain that no message starts there.
std::optional<std::size_t> message_length(std::string_view stream);

// Takes one whole message, as message_length cuts it. Throws Error likewise.
Message decode(std::string_view bytes);

std::string encode(const Message& message);

// The start of a rank's bytes, safe to show in a one-line message.
std::string excerpt(std::string_view bytes);

}  // namespace instep::pmi
