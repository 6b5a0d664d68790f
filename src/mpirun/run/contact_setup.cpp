// Takes the channel's rules from the launch's shape and from Slurm's settings.
#include "mpirun/run/contact_setup.h"

#include <algorithm>

#include "os/host.h"
#include "os/network.h"

namespace instep::run {

bool has_remote_agents(const Facts& facts, const Plan& plan) {
  return std::any_of(plan.nodes.begin(), plan.nodes.end(), [&](const PlannedNode& node) {
    return node.has_agent && node.name != facts.machine.name;
  });
}

channel::ContactInfo make_contact(const Facts& facts, const Plan& plan) {
  const LaunchShape& shape = plan.spec.shape;
  channel::ContactInfo contact{.start = shape.agent_start,
                               .job = facts.job ? facts.job->job_id : "",
                               .patience_seconds = facts.slurm.slurmd_timeout_seconds,
                               .encrypts_reports = facts.slurm.uses_tls,
                               .starts_daemons = shape.has_vendor() && shape.has_step};
  if (shape.agent_start == AgentStart::by_stand_in) {
    contact.hosts = os::outward_addresses();
    contact.hosts.insert(contact.hosts.begin(), os::host_name());
  }
  return contact;
}

}  // namespace instep::run
