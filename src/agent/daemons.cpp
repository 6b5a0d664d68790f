// Starts them on the launcher's order, and ends them with the agent.
#include "agent/daemons.h"

#include <csignal>

#include "os/process_tree.h"
#include "os/streams.h"

namespace instep::agent {

Daemons::~Daemons() {
  for (const int daemon : processes_) {
    for (const int pid : os::descendants_of(daemon)) kill(pid, SIGKILL);
    kill(daemon, SIGKILL);
    children_.forget(daemon);
  }
}

void Daemons::start(const channel::order::StartDaemon& order) {
  Environment environment = assignment_.environment;
  // A daemon that saw them would ask Slurm who it is. The ranks get them from the agent.
  std::erase_if(environment,
                [](const auto& variable) { return variable.first.starts_with("SLURM"); });
  for (const Variable& variable : assignment_.spec.for_daemons) {
    environment[variable.name] = variable.value.value_or("");
  }
  if (assignment_.spec.protocol == Protocol::pmix) {
    // Open MPI's keep 16 MB there, and leave it when they are killed.
    environment.emplace(assignment_.spec.library_version >= 5 ? "PRTE_MCA_prte_tmpdir_base"
                                                              : "OMPI_MCA_orte_tmpdir_base",
                        leftovers_.directory());
  }
  const os::Descriptor null = os::open_null();
  // Open MPI's own launcher discards what its daemons print.
  const int chatter = assignment_.spec.protocol == Protocol::pmix ? null.get() : -1;
  // The line is the launcher's own, written for a remote shell. It has no word of the user's.
  os::ProcessSpec spec{
      "/bin/sh", {"sh", "-c", order.command}, &environment, {null.get(), chatter, chatter}};
  // Slurm's signals are for the ranks, and a daemon would die of them or repeat them.
  const std::vector<int> signals = os::signals_for_ranks();
  spec.prepare = [&]() -> const char* {
    for (const int number : signals) signal(number, SIG_IGN);
    return nullptr;
  };
  const int pid = os::start_process(spec);
  processes_.insert(pid);
  children_.watch(pid, [this, ticket = order.ticket](const os::Reaped& daemon) {
    processes_.erase(daemon.pid);
    send_(channel::report::DaemonEnded{ticket, daemon.ending.status()});
  });
}

}  // namespace instep::agent
