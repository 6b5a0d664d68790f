#include "fuzz.h"
#include "pmi/protocol/pmi_tap.h"
#include "pmi/protocol/server.h"
#include "refusing_host.h"

using namespace instep;

// A stream of messages, which two ranks send in turn to the server and to the relay.
void exercise(std::string_view input) {
  RefusingHost host;
  pmi::Server server(host, "fuzz", [](RankId, const pmi::Message& reply) { pmi::encode(reply); });
  server.add_world({.programs = {{.count = 2, .argv = {"app"}}}, .size = 2, .universe_size = 4});
  pmi::PmiTap to_hydra(host, {0, 0}, pmi::HydraProxy{"stand-in", [] { return 1; }});
  pmi::PmiTap relay(host, {0, 0}, pmi::SlurmPlugin{0, 4, "(vector,(0,1,2))"});
  for (int rank = 0; const auto length = pmi::message_length(input); rank = 1 - rank) {
    require(*length > 0 && *length <= input.size());
    const std::string_view bytes = input.substr(0, *length);
    input.remove_prefix(*length);
    const pmi::Message message = pmi::decode(bytes);
    server.handle({0, rank}, message);
    to_hydra.from_rank(bytes);
    relay.from_rank(bytes);
    relay.from_server(bytes);
  }
  server.leave({0, 0});
  server.leave({0, 1});
}
