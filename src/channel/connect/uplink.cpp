#include "channel/connect/uplink.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <thread>

#include "channel/connect/tls.h"
#include "os/local_socket.h"
#include "os/network.h"

namespace instep::channel {
namespace {

using std::chrono::seconds;

std::vector<std::string> hosts_of_launcher(const ContactInfo& contact,
                                           const Environment& environment) {
  std::vector<std::string> hosts = contact.hosts;
  // Where ssh came from, or where this node's slurmstepd reaches srun.
  const char* name = contact.start == AgentStart::by_ssh                ? "SSH_CONNECTION"
                     : environment.contains("SLURM_LAUNCH_NODE_IPADDR") ? "SLURM_LAUNCH_NODE_IPADDR"
                                                                        : "SLURM_SRUN_COMM_HOST";
  if (const auto value = lookup(environment, name))
    hosts.emplace_back(value->substr(0, value->find(' ')));
  return hosts;
}

// As opposed to a firewall's refusal, or mpirun's end.
bool may_pass(int code) {
  return code == ETIMEDOUT || code == EHOSTUNREACH || code == ENETUNREACH || code == ECONNRESET;
}

}  // namespace

void Uplink::join(const Hello& hello, const Environment& environment) {
  // With a port we may be on another host, where anybody can hold the launcher's name.
  const auto if_busy = contact_.port == 0 ? os::IfBusy::wait : os::IfBusy::fail;
  os::Descriptor local = os::connect_locally(contact_.launcher_socket(), if_busy);
  if (local && call(std::move(local), {}, hello) == 0) return;
  if (contact_.port == 0) throw Error("cannot reach mpirun on " + hello.node, "it may have ended");
  const std::string advice =
      contact_.job.empty()
          ? "check that the firewall lets that host connect to this one"
          : "check that the firewall lets the nodes reach that port, as it must for srun; "
            "SrunPortRange in slurm.conf sets the ports, and --route=direct needs none";
  const auto start = os::EventLoop::Clock::now();
  const int parent = getppid();
  for (int round = 1;; ++round) {
    std::string what = hello.node + " cannot connect back to mpirun";
    bool is_worth_retry = false;
    for (const std::string& host : hosts_of_launcher(contact_, environment)) {
      os::trace(fmt::format("connecting to mpirun at {} port {}", host, contact_.port));
      std::unique_ptr<Cipher> cipher = make_cipher(contact_.key, false);
      std::string failure;
      os::Descriptor socket = os::connect_to_host(host, contact_.port, seconds(5), failure);
      const int code = socket ? call(std::move(socket), std::move(cipher), hello) : errno;
      if (code == 0) return;
      if (failure.empty()) failure = code == EPROTO ? "it lacks the key" : std::strerror(code);
      is_worth_retry |= may_pass(code);
      what += fmt::format("; {} port {}: {}", host, contact_.port, failure);
    }
    const bool is_late = contact_.patience_seconds > 0 &&
                         os::EventLoop::Clock::now() - start > seconds(contact_.patience_seconds);
    if (!is_worth_retry || is_late || getppid() != parent) throw Error(what, advice);
    if (round == 2) {
      os::print_warning(fmt::format("{}\n  the launch goes on if it can {}\n  {}", what,
                                    contact_.in_time(), advice));
    }
    std::this_thread::sleep_for(seconds(1));
  }
}

// Returns 0 if we were admitted, and otherwise errno's code.
int Uplink::call(os::Descriptor socket, std::unique_ptr<Cipher> cipher, const Hello& hello) {
  const auto heard = [this](std::string_view bytes) {
    if (welcome_) return handlers_.message(bytes);
    welcome_ = decode<Welcome>(bytes);
  };
  const auto ended = [this](int code) {
    end_code_ = code;
    if (welcome_) handlers_.ended(code);
  };
  connection_.emplace(loop_, std::move(socket), longest_order, Connection::Handlers{heard, ended});
  connection_->watch_link(seconds(contact_.patience_seconds));
  if (cipher) connection_->secure(std::move(cipher));
  connection_->send(hello);
  while (!welcome_ && connection_->is_open()) loop_.run_once();
  if (!welcome_) return end_code_ != 0 ? end_code_ : ECONNRESET;
  if (!welcome_->is_admitted) throw Error("mpirun does not expect a call from " + hello.node);
  return 0;
}

}  // namespace instep::channel
