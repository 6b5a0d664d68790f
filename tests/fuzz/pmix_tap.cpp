#include "pmi/protocol/pmix_tap.h"

#include "fuzz.h"
#include "refusing_host.h"

namespace {

using namespace instep;
using namespace std::string_literals;

// The greeting's length is in the host's order, and any other in the network's.
std::string framed(std::string_view body, bool is_greeting = false) {
  std::string message(16, '\0');
  message[is_greeting ? 8 : 11] = static_cast<char>(body.size());
  message[is_greeting ? 9 : 10] = static_cast<char>(body.size() >> 8U);
  return message.append(body);
}

void feed(pmi::Tap& tap, std::string_view stream, bool is_servers) {
  while (const auto length = tap.length(stream, is_servers)) {
    require(*length > 0 && *length <= stream.size());
    const std::string_view message = stream.substr(0, *length);
    is_servers ? static_cast<void>(tap.from_server(message))
               : static_cast<void>(tap.from_rank(message));
    stream.remove_prefix(*length);
  }
}

}  // namespace

// The input as a stranger's stream, as a greeting, and as what either side says after a good one.
void exercise(std::string_view input) {
  RefusingHost host;
  const pmi::PmixAdditions additions{.universe_size = 4, .localities = {{0, "0", "SK0"}}};
  for (const std::string& stream : {std::string(input), framed(input, true)}) {
    pmi::PmixTap tap(host, {0, 0}, additions);
    feed(tap, stream, false);
    feed(tap, "\0\0\0\0"s, true);
  }
  for (const std::string& first_request : {"\2\0"s, "\0\0\0\1\0"s}) {
    pmi::PmixTap tap(host, {0, 0}, additions);
    feed(tap, framed("native\0\0\0\0\2ab\0space\0\0\0\0\0"s + "4.2.2\0v41\0\1hash\0"s, true),
         false);
    feed(tap, "\0\0\0\0"s, true);
    feed(tap, framed(first_request), false);
    feed(tap, framed(input), true);
    // Also as the body of a log, whose directives are searched.
    const std::string log =
        first_request.substr(0, first_request.size() - 1) + "\20pmix.log.msg\0"s;
    feed(tap, framed(log + std::string(input)) + framed(input) + std::string(input), false);
    feed(tap, input, true);
    tap.farewell();
  }
}
