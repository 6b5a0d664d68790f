#include "agent/uplink.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "agent/identity.h"
#include "model/text.h"
#include "os/event_loop.h"
#include "os/local_socket.h"
#include "os/network.h"
#include "os/own_process.h"
#include "os/report.h"

namespace instep::agent {

using std::chrono::seconds;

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
  // With a port we may be on another host, where anybody can hold the launcher's name.
  const auto if_busy = contact.port == 0 ? os::IfBusy::wait : os::IfBusy::fail;
  if (os::Descriptor local = os::connect_locally(contact.launcher_socket(), if_busy)) return local;
  const std::string node = introduce(contact, environment).node;
  if (contact.port == 0) throw Error("cannot reach mpirun on " + node, "it may have ended");
  const std::string advice =
      contact.job.empty()
          ? "check that the firewall lets that host connect to this one"
          : "check that the firewall lets the nodes reach that port, as it must for srun; "
            "SrunPortRange in slurm.conf sets the ports, and --route=direct needs none";
  const auto deadline = os::EventLoop::Clock::now() + seconds(contact.patience_seconds);
  const int parent = getppid();
  for (bool is_first = true;; is_first = false) {
    std::string what = node + " cannot connect back to mpirun";
    bool may_be_outage = false;
    for (const std::string& host : hosts_of_launcher(contact, environment)) {
      std::string failure;
      os::Descriptor socket = os::connect_to_host(host, contact.port, seconds(10), failure);
      if (socket) return socket;
      may_be_outage |= errno == ETIMEDOUT || errno == EHOSTUNREACH || errno == ENETUNREACH;
      what += fmt::format("; {} port {}: {}", host, contact.port, failure);
    }
    const bool is_late = contact.patience_seconds > 0 && os::EventLoop::Clock::now() > deadline;
    if (!may_be_outage || is_late || getppid() != parent) throw Error(what, advice);
    if (is_first) {
      os::print_warning(what + "\n  the launch goes on if it can " + contact.in_time() + "\n  " +
                        advice);
    }
    std::this_thread::sleep_for(seconds(1));
  }
}

}  // namespace instep::agent
