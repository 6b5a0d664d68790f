// Drives mpirun's side of a launch with simulated agents, and prints its CPU time, peak memory,
// descriptors and the bytes that it sent for one fence.
//
//   many_agents AGENTS RANKS_EACH FENCE_BYTES_FOR_EACH_RANK
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <deque>

#include "channel/connect/uplink.h"
#include "mpirun/run/launch.h"
#include "os/files.h"
#include "os/own_process.h"
#include "os/report.h"

namespace {

using namespace instep;
namespace report = channel::report;

std::string name_of_node(int node) { return "n" + std::to_string(node); }

// Each has a loop of its own, so that only one at a time holds a fence's data.
struct SimulatedAgent {
  explicit SimulatedAgent(const channel::ContactInfo& contact)
      : link(loop, contact,
             {[this](std::string_view bytes) { sizes.push_back(bytes.size()); },
              [this](int) { is_closed = true; }}) {}

  void await_messages(std::size_t count) {
    for (link->flush(); sizes.size() < count && !is_closed;) loop.run_once();
  }

  os::EventLoop loop;
  std::vector<std::size_t> sizes;
  bool is_closed = false;
  channel::Uplink link;
};

// In srun's place. The ranks all start, meet at a fence, write a line and end.
int act_as_agents(int count, int ranks, int bytes) {
  os::raise_open_file_limit();
  channel::ContactInfo contact = channel::contact_in(os::current_environment());
  contact.salt = "finds no local socket";
  std::deque<SimulatedAgent> agents;
  for (int node = 0; node < count; ++node) {
    SimulatedAgent& agent = agents.emplace_back(contact);
    agent.link.join({name_of_node(node)}, {{"SLURM_LAUNCH_NODE_IPADDR", "127.0.0.1"}});
    for (int rank = node * ranks; rank < (node + 1) * ranks; ++rank)
      agent.link->queue(channel::Report(report::Started{{0, rank}, rank}));
    agent.link->queue(channel::Report(wireup::Enter{
        "fence", {{0, wireup::whole_world}}, std::string(std::size_t{1} * ranks * bytes, 'x')}));
    agent.await_messages(2);  // Setup and Begin
  }
  long long received = 0;
  for (SimulatedAgent& agent : agents) {
    agent.await_messages(3);
    received += static_cast<long long>(agent.sizes.back());
  }
  const auto descriptors = os::list_directory(fmt::format("/proc/{}/fd", getppid())).size();
  os::write_all(STDERR_FILENO, fmt::format("descriptors={}\nsent={}\n", descriptors, received));
  for (int node = 0; node < count; ++node) {
    channel::Uplink& link = agents[node].link;
    for (int rank = node * ranks; rank < (node + 1) * ranks; ++rank) {
      link->queue(channel::Report(report::Output{{0, rank}, rank, false, false, "a line\n"}));
      link->queue(channel::Report(report::Ended{{0, rank}, rank}));
    }
    link->send(channel::Report(report::Finished{}));
  }
  for (SimulatedAgent& agent : agents) agent.await_messages(SIZE_MAX);
  return 0;
}

int act_as_launcher(int agents, int ranks, int bytes) {
  Facts facts;
  facts.job = Allocation{"1", std::vector<JobNode>(agents), {{}}};
  Plan plan;
  for (int node = 0; node < agents; ++node) {
    plan.nodes.push_back({.name = name_of_node(node), .ranks = ranks});
  }
  plan.spec.layout.append({0, agents, ranks, 1});
  plan.spec.programs = {{agents * ranks, {"true"}, "/"}};
  plan.spec.input_ranks.clear();
  plan.spec.agent_start = AgentStart::as_task;
  plan.step = Command{
      {os::own_executable(), std::to_string(agents), std::to_string(ranks), std::to_string(bytes)}};
  const int status = run::launch(facts, plan).status;
  rusage use{};
  getrusage(RUSAGE_SELF, &use);
  os::write_all(STDERR_FILENO, fmt::format("peak_kB={}\ncpu_seconds={}\n", use.ru_maxrss,
                                           1.0 * std::clock() / CLOCKS_PER_SEC));
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  return os::run_main([&] {
    if (argc != 4) throw Error("usage: many_agents AGENTS RANKS_EACH FENCE_BYTES_FOR_EACH_RANK");
    const auto act = std::getenv(channel_variable) != nullptr ? act_as_agents : act_as_launcher;
    return act(std::stoi(argv[1]), std::stoi(argv[2]), std::stoi(argv[3]));
  });
}
