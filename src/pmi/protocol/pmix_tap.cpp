// A message is a header of 16 bytes, with a tag at offset 4 that its answer repeats and the body's
// length at offset 8. A request's body starts with a command. Each item has a count before it.
#include "pmi/protocol/pmix_tap.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "model/error.h"
#include "quirks/quirks.h"

namespace instep::pmi {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t pmix_header_bytes = 16;
constexpr std::size_t pmix_length_offset = 8;
constexpr std::size_t most_before_acceptance = 1 << 16;

enum class PmixCommand : char { abort = 1, finalize = 5, log = 16 };
enum class PmixType { flag = 1, text = 3, uint16 = 13, uint32 = 14, uint64 = 15, bytes = 27 };

// Writes items as PMIx packs them.
struct Packer {
  bool is_compact;
  std::string bytes;

  Packer& number(std::uint64_t value, int width) {
    if (is_compact) {
      for (; value >= 0x80; value >>= 7U) bytes.push_back(static_cast<char>(value | 0x80U));
      bytes.push_back(static_cast<char>(value));
    } else {
      while (width-- > 0) bytes.push_back(static_cast<char>(value >> (8 * width)));
    }
    return *this;
  }
  // A compact one has its sign in the lowest bit.
  Packer& integer(std::size_t value) { return number(is_compact ? 2 * value : value, 4); }
  Packer& item() { return integer(1); }
  Packer& type(PmixType kind) { return number(static_cast<int>(kind), 2); }
  Packer& text(const std::string& value) {
    integer(value.size() + 1).bytes.append(value).push_back('\0');
    return *this;
  }
  Packer& key(const std::string& name, PmixType kind) { return item().text(name).type(kind); }
  Packer& blob(const std::string& value) {
    (is_compact ? *this : type(PmixType::uint64)).number(value.size(), 8).bytes.append(value);
    return *this;
  }
};

// Reads them. Past the end, all is zero or empty.
struct Unpacker {
  bool is_compact;
  std::string_view rest;

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(taken.size());
    return taken;
  }
  std::string_view until_nul() {
    const std::string_view word = take(rest.find('\0'));
    take(1);
    return word;
  }
  std::uint64_t number(int width) {
    std::uint64_t value = 0;
    if (!is_compact) {
      for (const unsigned char byte : take(width)) value = value << 8U | byte;
      return value;
    }
    for (unsigned shift = 0; !rest.empty() && shift < 63; shift += 7) {
      const unsigned char byte = take(1)[0];
      value |= static_cast<std::uint64_t>(byte & 0x7fU) << shift;
      if (byte < 0x80) break;
    }
    return value;
  }
  int integer() {
    const std::uint64_t value = number(4);
    return static_cast<int>(!is_compact ? value : (value & 1U) != 0 ? ~(value >> 1U) : value >> 1U);
  }
  // The text or the bytes that follow `key` among a request's directives; empty if it is not there.
  std::string value_of(std::string_view key) const {
    Unpacker at = *this;
    at.take(rest.find(std::string(key) + '\0'));
    at.until_nul();
    at.number(4);  // flags
    if (static_cast<PmixType>(at.number(2) & 0xffffU) == PmixType::text)
      return std::string(Unpacker{is_compact, at.take(at.integer())}.until_nul());
    if (!is_compact) at.number(2);
    return std::string(at.take(at.number(8)));
  }
};

std::string with_header(std::string_view header, std::string_view body) {
  std::string message(header.substr(0, pmix_header_bytes));
  message.replace(pmix_length_offset, 4, Packer{false}.number(body.size(), 4).bytes);
  return message.append(body);
}

// A client keeps the last value that it is given for a key.
void pack_additions(Packer& job, const PmixAdditions& additions, int own_rank) {
  const auto add_for_rank = [&](int rank, const Packer& keys) {
    job.key("pmix.pblob", PmixType::bytes)
        .blob(Packer{job.is_compact}.item().number(rank, 4).bytes + keys.bytes);
  };
  if (additions.universe_size > 0) {
    job.key("pmix.univ.size", PmixType::uint32).number(additions.universe_size, 4);
    job.key("pmix.max.size", PmixType::uint32).number(additions.universe_size, 4);
    if (additions.oversubscribed) job.key("pmix.ndosub", PmixType::flag).number(1, 1);
    add_for_rank(
        own_rank,
        Packer{job.is_compact}.key("pmix.appnum", PmixType::uint32).number(additions.appnum, 4));
  }
  if (additions.localities.empty()) return;
  // In the hash store, the daemons of Open MPI 4 give a node another's ranks.
  const std::vector<int>& neighbours = additions.neighbours;
  job.key("pmix.lpeers", PmixType::text).text(fmt::format("{}", fmt::join(neighbours, ",")));
  job.key("pmix.local.size", PmixType::uint32).number(neighbours.size(), 4);
  if (const auto& program = additions.program) {
    job.key("pmix.app.argv", PmixType::text).text(fmt::format("{}", fmt::join(program->argv, " ")));
    job.key("pmix.wdir", PmixType::text).text(program->directory);
  }
  for (const Locality& locality : additions.localities) {
    Packer keys{job.is_compact};
    keys.key("pmix.cpuset", PmixType::text).text(locality.cpus);
    keys.key("pmix.locstr", PmixType::text).text(locality.parts);
    keys.key("pmix.pkgrank", PmixType::uint16).number(locality.package_rank, 2);
    add_for_rank(locality.rank, keys);
  }
}

std::optional<HelpMessage> help_in(const Unpacker& request) {
  if (auto help = unpack_help(request.value_of("pmix.log.msg"))) return help;
  HelpMessage help{request.value_of("pmix.log.key"), request.value_of("pmix.log.stderr")};
  if (help.text.empty()) return std::nullopt;
  // Open MPI 5 names no topic where it was told not to gather its messages.
  if (!help.topic.empty()) help.topic += " / " + request.value_of("pmix.log.val");
  return help;
}

}  // namespace

std::optional<std::size_t> PmixTap::length(std::string_view stream, bool is_servers) const {
  if (stream.empty()) return std::nullopt;
  // The server answers a greeting with bare numbers.
  if (state_ == State::opaque || (is_servers && state_ <= State::accepted)) return stream.size();
  // Anyone on the node can connect, so nothing of a client counts until the server has accepted it.
  if (state_ < State::accepted && stream.size() > most_before_acceptance)
    throw Error("sent a PMIx greeting that is too long");
  if (state_ == State::greeted || stream.size() < pmix_header_bytes) return std::nullopt;
  std::uint32_t body = Unpacker{false, stream.substr(pmix_length_offset)}.number(4);
  if (state_ == State::connected) std::memcpy(&body, &stream[pmix_length_offset], sizeof body);
  const std::size_t whole = pmix_header_bytes + body;
  return stream.size() < whole ? std::nullopt : std::optional(whole);
}

void PmixTap::read_greeting(std::string_view body) {
  Unpacker greeting{false, body};
  greeting.until_nul();                   // the security module
  greeting.take(greeting.number(4) + 1);  // its credential, and the kind of client
  greeting.until_nul();                   // the namespace
  greeting.number(4);                     // the rank
  const quirks::Version version = quirks::version_of(greeting.until_nul());
  greeting.until_nul();  // the encoding
  greeting.take(1);
  // The other stores carry the job's description past us, in shared memory.
  const bool is_in_band = greeting.until_nul() == "hash";
  if (!is_in_band || !quirks::covers(Quirk::pmix_universe, version)) additions_.universe_size = 0;
  if (!is_in_band || !quirks::covers(Quirk::pmix_locality, version)) additions_.localities.clear();
  is_tested_ = quirks::covers(Quirk::pmix_relay, version);
  state_ = State::greeted;
}

// It is always command 0 and nothing else, so it shows the encoding.
void PmixTap::read_first_request(std::string_view message) {
  const std::string_view body = message.substr(pmix_header_bytes);
  is_compact_ = body == "\2\0"sv;
  first_header_ = message.substr(0, pmix_header_bytes);
  state_ = State::initialized;
  if (!is_compact_ && body != "\0\0\0\1\0"sv) give_up();
}

// The client's finalize will go unseen, and it must not be blamed for that.
void PmixTap::give_up() {
  state_ = State::opaque;
  host_.finalized(rank_);
}

Tap::Passage PmixTap::from_rank(std::string_view message) {
  if (state_ == State::connected) {
    read_greeting(message.substr(pmix_header_bytes));
  } else if (state_ == State::accepted) {
    read_first_request(message);
  } else if (state_ == State::initialized) {
    Unpacker request{is_compact_, message.substr(pmix_header_bytes)};
    request.integer();
    const auto command = static_cast<PmixCommand>(request.number(1) & 0x7fU);
    if (command == PmixCommand::finalize) {
      state_ = State::finalized;
      host_.finalized(rank_);
    } else if (command == PmixCommand::abort) {
      request.integer();
      host_.aborted(rank_, request.integer());
      return {};
    } else if (const auto help = command == PmixCommand::log ? help_in(request) : std::nullopt) {
      host_.show_help(*help);
      return {{}, with_header(message, Packer{is_compact_}.item().integer(0).bytes)};
    }
  }
  return {std::string(message)};
}

std::string PmixTap::from_server(std::string_view message) {
  if (state_ == State::greeted) {
    state_ = message.starts_with("\0\0\0\0"sv) ? State::accepted : State::opaque;
    if (state_ == State::accepted) host_.initialized(rank_);
    if (state_ == State::accepted && !is_tested_) give_up();
  }
  const bool answers_first = (state_ == State::initialized || state_ == State::finalized) &&
                             message.substr(4, 4) == first_header_.substr(4, 4);
  if (answers_first) awaits_farewell_ = false;
  if (!answers_first || additions_.empty()) return std::string(message);
  Packer job{is_compact_, std::string(message.substr(pmix_header_bytes))};
  pack_additions(job, std::exchange(additions_, {}), rank_.rank);
  return with_header(message, job.bytes);
}

std::string PmixTap::farewell() {
  if (state_ != State::initialized) return {};
  state_ = State::finalized;
  awaits_farewell_ = true;
  return with_header(first_header_,
                     Packer{is_compact_}.item().bytes + static_cast<char>(PmixCommand::finalize));
}

}  // namespace instep::pmi
