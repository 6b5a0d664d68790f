#include "fuzz.h"
#include "refusing_host.h"
#include "wireup/pmi/pmi_tap.h"
#include "wireup/pmi/server.h"

using namespace instep;

// A stream of messages, which two ranks send in turn to the server and to the relay.
void exercise(std::string_view input) {
  RefusingHost host;
  pmi::Server server(host, {"fuzz", 4},
                     [](RankId, const pmi::Message& reply) { pmi::encode(reply); });
  World world{0, {{.count = 4, .argv = {"app"}}}};
  world.layout.append({0, 2, 2, 1});
  server.add_world({world, 0, {0, 1}});
  pmi::PmiTap relay(host, {0, 0}, pmi::SlurmPlugin{0, 4, "(vector,(0,1,2))"});
  for (int rank = 0; const auto length = pmi::message_length(input); rank = 1 - rank) {
    require(*length > 0 && *length <= input.size());
    const std::string_view bytes = input.substr(0, *length);
    input.remove_prefix(*length);
    const pmi::Message message = pmi::decode(bytes);
    server.handle({0, rank}, message);
    relay.from_rank(bytes);
    relay.from_server(bytes);
  }
  server.leave({0, 0});
  server.leave({0, 1});
}
