#include "wireup/pmi/wire.h"

#include <climits>

#include "model/error.h"
#include "model/text.h"

namespace instep::pmi {
namespace {

constexpr std::string_view line_start = "cmd=";
constexpr std::string_view block_start = "mcmd=";
constexpr std::string_view block_end = "\nendcmd\n";
constexpr std::size_t frame_header_bytes = 6;
constexpr std::size_t npos = std::string_view::npos;

Error malformed(std::string_view bytes) {
  return Error(fmt::format("sent a malformed PMI message, {}", excerpt(bytes)),
               "only the MPI library may write to the descriptor that PMI_FD names");
}

Error oversized() {
  return Error(fmt::format("sent a PMI message of more than {} bytes", message_bytes),
               "if it calls MPI_Comm_spawn, pass the long arguments in a file");
}

bool may_start_with(std::string_view stream, std::string_view start) {
  return stream.starts_with(start) || start.starts_with(stream);
}

std::optional<std::size_t> length_through(std::string_view stream, std::string_view end) {
  const std::size_t found = stream.substr(0, message_bytes).find(end);
  if (found != npos) return found + end.size();
  if (stream.size() >= message_bytes) throw oversized();
  return std::nullopt;
}

std::optional<std::size_t> frame_length(std::string_view stream) {
  const std::string_view header = stream.substr(0, frame_header_bytes);
  if (header.find_first_not_of("0123456789 ") != npos) throw malformed(stream);
  if (header.size() < frame_header_bytes) return std::nullopt;
  // MPICH pads the number on the left, and Slurm on the right.
  const auto words = split(header, " ");
  if (words.size() != 1) throw malformed(stream);
  const std::size_t length = frame_header_bytes + *to_integer(words.front());
  if (length > message_bytes) throw oversized();
  if (!may_start_with(stream.substr(frame_header_bytes), line_start)) throw malformed(stream);
  if (stream.size() < length) return std::nullopt;
  return length;
}

void add_assignment(Fields& fields, std::string_view assignment, std::string_view whole) {
  const std::size_t equals = assignment.find('=');
  if (equals == 0 || equals == npos) throw malformed(whole);
  fields.emplace_back(assignment.substr(0, equals), assignment.substr(equals + 1));
}

// Nothing marks the spaces in a value. What a client stores comes last and takes the rest of the
// line; elsewhere a word without "=" continues the value before it.
Fields line_fields(std::string_view bytes) {
  const std::string_view line = bytes.substr(0, bytes.size() - 1);
  Fields fields;
  for (const std::string_view word : split(line, " ")) {
    const std::size_t offset = word.data() - line.data();
    if (word.starts_with("value=") || word.starts_with("port=")) {
      add_assignment(fields, line.substr(offset), bytes);
      break;
    }
    if (!contains(word, '=') && fields.size() > 1) {
      fields.back().second.append(" ").append(word);
    } else {
      add_assignment(fields, word, bytes);
    }
  }
  return fields;
}

Fields block_fields(std::string_view bytes) {
  Fields fields;
  for (const std::string_view line : split(bytes.substr(0, bytes.find(block_end)), "\n")) {
    add_assignment(fields, line, bytes);
  }
  return fields;
}

// A semicolon ends a field, and two stand for one.
Fields frame_fields(std::string_view bytes) {
  Fields fields;
  std::string assignment;
  for (std::size_t i = frame_header_bytes; i < bytes.size(); ++i) {
    if (bytes[i] != ';') {
      assignment += bytes[i];
    } else if (bytes.substr(i).starts_with(";;")) {
      assignment += bytes[i++];
    } else {
      add_assignment(fields, std::exchange(assignment, {}), bytes);
    }
  }
  if (!assignment.empty() || fields.empty()) throw malformed(bytes);
  return fields;
}

}  // namespace

std::optional<std::string_view> Message::find(std::string_view key) const {
  for (const auto& field : fields) {
    if (field.first == key) return field.second;
  }
  return std::nullopt;
}

std::string_view Message::text(std::string_view key) const {
  if (const auto value = find(key)) return *value;
  throw Error(fmt::format("sent the PMI command {} without its {}", excerpt(command), key));
}

int Message::number(std::string_view key) const {
  const auto value = to_integer(text(key));
  if (value && *value >= 0 && *value <= INT_MAX) return static_cast<int>(*value);
  throw Error(fmt::format("sent the PMI command {} with {} for its {}", excerpt(command),
                          excerpt(text(key)), key));
}

std::optional<std::size_t> message_length(std::string_view stream) {
  if (may_start_with(stream, line_start)) return length_through(stream, "\n");
  if (may_start_with(stream, block_start)) return length_through(stream, block_end);
  return frame_length(stream);
}

Message decode(std::string_view bytes) {
  if (contains(bytes, '\0')) throw malformed(bytes);
  Message message;
  if (bytes.starts_with(line_start)) {
    message.fields = line_fields(bytes);
  } else if (bytes.starts_with(block_start)) {
    message.fields = block_fields(bytes);
  } else {
    message.version = Version::two;
    message.fields = frame_fields(bytes);
  }
  message.command = std::move(message.fields.front().second);
  message.fields.erase(message.fields.begin());
  return message;
}

std::string encode(const Message& message) {
  std::string text = std::string(line_start).append(message.command);
  if (message.version == Version::one) {
    for (const auto& [key, value] : message.fields) {
      text.append(" ").append(key).append("=").append(value);
    }
    return text + '\n';
  }
  text += ';';
  for (const auto& [key, value] : message.fields) {
    text.append(key).append("=");
    for (const char character : value) text.append(character == ';' ? 2 : 1, character);
    text += ';';
  }
  return fmt::format("{:<{}}{}", text.size(), frame_header_bytes, text);
}

std::string excerpt(std::string_view bytes) {
  constexpr std::size_t shown = 40;
  return quote(bytes.substr(0, shown)) + (bytes.size() > shown ? "..." : "");
}

}  // namespace instep::pmi
