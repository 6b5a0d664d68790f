#include "agent/uplink.h"

#include "agent/identity.h"
#include "model/text.h"
#include "os/local_socket.h"
#include "os/network.h"
#include "os/own_process.h"

namespace instep::agent {

std::vector<std::string> hosts_of_launcher(const channel::ContactInfo& contact,
                                           const Environment& environment) {
  const auto first_word = [&](std::string_view name) {
    const std::string_view value = lookup(environment, name).value_or("");
    return std::string(value.substr(0, value.find(' ')));
  };
  std::vector<std::string> hosts = contact.hosts;
  if (contact.start == AgentStart::by_stand_in) {
    hosts.push_back(first_word("SSH_CONNECTION"));
  } else {
    // Where this node's slurmstepd reaches srun.
    hosts = {first_word(environment.contains("SLURM_LAUNCH_NODE_IPADDR")
                            ? "SLURM_LAUNCH_NODE_IPADDR"
                            : "SLURM_SRUN_COMM_HOST")};
  }
  std::erase(hosts, "");
  return hosts;
}

channel::Hello introduce(const channel::ContactInfo& contact, const Environment& environment) {
  channel::Hello hello{.key = contact.key, .node = os::host_name()};
  if (contact.start == AgentStart::as_child) {
    hello.rank = 0;
  } else if (contact.start != AgentStart::by_stand_in) {
    hello.node = lookup(environment, "SLURMD_NODENAME").value_or(hello.node);
  } else if (!is_spawned_stand_in(environment)) {
    hello.rank = rank_of_stand_in(environment).value_or(-1);
  }
  return hello;
}

os::Descriptor connect_to_launcher(const channel::ContactInfo& contact,
                                   const Environment& environment) {
  if (os::Descriptor local = os::connect_locally(contact.launcher_socket())) return local;
  const std::string node = introduce(contact, environment).node;
  if (contact.port == 0) throw Error("cannot reach mpirun on " + node, "it may have ended");
  std::string attempts;
  for (const std::string& host : hosts_of_launcher(contact, environment)) {
    std::string failure;
    os::Descriptor socket =
        os::connect_to_host(host, contact.port, std::chrono::seconds(10), failure);
    if (socket) return socket;
    attempts += (attempts.empty() ? "" : "; ") + host + " port " + std::to_string(contact.port) +
                ": " + failure;
  }
  throw Error(node + " cannot connect back to mpirun at " + attempts,
              contact.job.empty()
                  ? "check that the firewall lets that host connect to this one"
                  : "check that the firewall lets the nodes reach that port, as it must for srun; "
                    "SrunPortRange in slurm.conf sets the ports, and --route=direct needs none");
}

}  // namespace instep::agent
