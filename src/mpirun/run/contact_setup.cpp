#include "mpirun/run/contact_setup.h"

#include <sys/random.h>

#include <algorithm>

#include "channel/codec.h"
#include "os/descriptor.h"
#include "os/host.h"

namespace instep::run {
namespace {

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  if (getentropy(bytes.data(), count) != 0) throw os::system_error("make a secret");
  return bytes;
}

// Where ssh's own record of its client does not serve.
std::vector<std::string> own_names() {
  std::vector<std::string> names = os::host_addresses();
  std::erase_if(names, [](const std::string& address) {
    return address.starts_with("127.") || address == "::1" || address.starts_with("fe80:");
  });
  names.insert(names.begin(), os::host_name());
  return names;
}

}  // namespace

bool has_remote_agents(const Facts& facts, const Plan& plan) {
  return std::any_of(plan.nodes.begin(), plan.nodes.end(), [&](const PlannedNode& node) {
    return node.has_agent && node.name != facts.machine.name;
  });
}

channel::ContactInfo make_contact(const Facts& facts, const Plan& plan) {
  const AgentStart start = plan.spec.shape.agent_start;
  constexpr std::size_t name_bytes = 8;
  constexpr std::size_t secret_bytes = 16;
  channel::ContactInfo contact{start, facts.job ? facts.job->job_id : "",
                               channel::to_hex(random_bytes(name_bytes)),
                               random_bytes(secret_bytes), random_bytes(secret_bytes)};
  random_bytes(secret_bytes)
      .copy(reinterpret_cast<char*>(contact.salt.data()), contact.salt.size());
  contact.patience_seconds = facts.slurm.slurmd_timeout_seconds;
  if (start == AgentStart::by_stand_in) contact.hosts = own_names();
  return contact;
}

}  // namespace instep::run
