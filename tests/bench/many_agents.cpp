// Drives the launcher's side of the channel with simulated agents, each with ranks that write a
// line and end, and prints the launcher's peak memory and descriptors.
//
//   many_agents AGENTS RANKS_EACH
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <deque>

#include "channel/connect/uplink.h"
#include "mpirun/run/launch.h"
#include "os/files.h"
#include "os/host.h"
#include "os/report.h"

namespace {

using namespace instep;
namespace report = channel::report;

std::string name_of_node(int node) { return "n" + std::to_string(node); }

void act_as_node(channel::Uplink& launcher, int node, int ranks, const std::string& what) {
  for (int rank = node * ranks; rank < (node + 1) * ranks; ++rank) {
    if (what == "start") {
      launcher->queue(channel::Report(report::Started{{0, rank}, rank}));
    } else {
      launcher->queue(channel::Report(report::Output{{0, rank}, rank, false, false, "a line\n"}));
      launcher->queue(channel::Report(report::Ended{{0, rank}, rank}));
    }
  }
  if (what == "end") launcher->queue(channel::Report(report::Finished{}));
  launcher->flush();
}

// In srun's place. No rank ends until all have started.
int act_as_agents(int agents, int ranks) {
  os::raise_open_file_limit();
  channel::ContactInfo contact = channel::contact_in(os::current_environment());
  contact.salt = "finds no local socket";
  os::EventLoop loop;
  std::deque<channel::Uplink> links;
  int messages = 0;
  int closed = 0;
  for (int node = 0; node < agents; ++node) {
    links.emplace_back(loop, contact,
                       channel::Connection::Handlers{[&](std::string_view) { ++messages; },
                                                     [&](int) { ++closed; }});
    links.back().join({name_of_node(node)}, {{"SLURM_LAUNCH_NODE_IPADDR", "127.0.0.1"}});
  }
  constexpr int setup_and_begin = 2;
  while (messages < setup_and_begin * agents && closed == 0) loop.run_once();
  const auto descriptors = os::list_directory(fmt::format("/proc/{}/fd", getppid())).size();
  os::write_all(STDERR_FILENO, fmt::format("descriptors={}\n", descriptors));
  for (const char* what : {"start", "end"}) {
    for (int node = 0; node < agents; ++node) act_as_node(links[node], node, ranks, what);
  }
  while (closed < agents) loop.run_once();
  return 0;
}

int act_as_launcher(int agents, int ranks) {
  Facts facts;
  facts.job = Allocation{"1", std::vector<JobNode>(agents), {{}}};
  Plan plan;
  for (int node = 0; node < agents; ++node) {
    plan.nodes.push_back({.name = name_of_node(node), .ranks = ranks, .has_agent = true});
  }
  plan.spec.layout.append({0, agents, ranks, 1});
  plan.spec.programs = {{agents * ranks, {"true"}, "/"}};
  plan.spec.input_ranks.clear();
  plan.spec.shape.has_step = false;  // or a slow host would be told that Slurm is slow
  plan.step = Command{{os::own_executable(), std::to_string(agents), std::to_string(ranks)}};
  const int status = run::launch(facts, plan).status;
  rusage use{};
  getrusage(RUSAGE_SELF, &use);
  os::write_all(STDERR_FILENO, fmt::format("peak_kB={}\n", use.ru_maxrss));
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  return os::run_main([&] {
    if (argc != 3) throw Error("usage: many_agents AGENTS RANKS_EACH");
    const auto act = std::getenv(channel_variable) != nullptr ? act_as_agents : act_as_launcher;
    return act(std::stoi(argv[1]), std::stoi(argv[2]));
  });
}
