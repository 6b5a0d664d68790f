// First each node opens a port and names its addresses. Then it calls the others.
#include <future>

#include "diagnose/doctor/doctor.h"
#include "os/own_process.h"
#include "slurm/hostlist.h"

namespace instep::doctor {
namespace {

constexpr std::chrono::seconds wait_for_calls(60);
constexpr std::chrono::seconds wait_for_one_call(3);
// Each node calls so many of those that follow it, which in a small job are all.
constexpr std::size_t most_peers = 16;

struct Peer {
  std::vector<std::string> addresses;
  int port = 0;
};
using Peers = std::map<std::string, Peer>;

// An address that several nodes have, such as a container bridge's, leads to none of them.
void drop_shared_addresses(Peers& peers) {
  std::map<std::string, int> holders;
  for (const auto& [name, peer] : peers) {
    for (const std::string& address : peer.addresses) ++holders[address];
  }
  for (auto& [name, peer] : peers)
    std::erase_if(peer.addresses, [&](const std::string& address) { return holders[address] > 1; });
}

// Nodes that share all their addresses are one host.
bool can_call(const Peer& peer) {
  std::string failure;
  return peer.addresses.empty() || std::ranges::any_of(peer.addresses, [&](const auto& address) {
           return !!os::connect_to_host(address, peer.port, wait_for_one_call, failure);
         });
}

std::vector<std::string> unreached_among(const Peers& peers, const std::string& own_name) {
  std::map<std::string, std::future<bool>> calls;
  for (auto peer = peers.upper_bound(own_name);
       calls.size() < std::min(peers.size() - 1, most_peers); ++peer) {
    if (peer == peers.end()) peer = peers.begin();
    calls[peer->first] = std::async(std::launch::async, can_call, peer->second);
  }
  std::vector<std::string> unreached;
  for (auto& [name, call] : calls) {
    if (!call.get()) unreached.push_back(name);
  }
  return unreached;
}

}  // namespace

Findings survey_reach(probe::NodeSurvey& survey) {
  Peers peers = survey.ask<Peer>(Peers{}, wait_for_calls, "reach");
  if (peers.size() < 2) return {};
  drop_shared_addresses(peers);
  std::map<std::vector<std::string>, std::vector<std::string>> callers_by_unreached;
  for (const auto& [name, unreached] :
       survey.ask<std::vector<std::string>>(peers, wait_for_calls, "reach")) {
    callers_by_unreached[unreached].push_back(name);
  }
  Findings findings;
  for (const auto& [unreached, callers] : callers_by_unreached) {
    const std::string who = slurm::compress_hostlist(callers);
    if (unreached.empty()) {
      findings.push_back({Grade::ok, "network", who + ": the other nodes can be reached"});
      continue;
    }
    findings.push_back(
        {Grade::fault, "network",
         who + ": no address of " + slurm::compress_hostlist(unreached) + " can be reached",
         "an administrator must open all TCP ports between the nodes, or fix the routing"});
  }
  return findings;
}

std::string try_reach_here(std::string_view question) {
  // The kernel answers the calls, and none is read.
  static const os::Listener listener = os::listen_on_network(0, 0);
  const auto peers = channel::decode<Peers>(question);
  if (peers.empty()) return channel::encode(Peer{os::host_addresses(false), listener.port});
  return channel::encode(unreached_among(peers, channel::node_name_in(os::current_environment())));
}

}  // namespace instep::doctor
