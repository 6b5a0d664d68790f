#include "mpirun/probe/caller.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "model/text.h"
#include "os/own_process.h"
#include "os/process_tree.h"

namespace instep::probe {
namespace {

// Each measures its descendants, and would otherwise see only mpirun and srun.
constexpr std::string_view measuring_tools =
    "time perf likwid-perfctr likwid-powermet nsys ncu vtune amplxe-cl advisor rocprofv3 "
    "hyperfine psrecord runexec";

std::filesystem::path mounts_of(int pid) {
  std::error_code in_another_user_namespace;
  return std::filesystem::read_symlink("/proc/" + std::to_string(pid) + "/ns/mnt",
                                       in_another_user_namespace);
}

std::string status_of(int pid, const std::string& name) {
  return std::string(os::status_value(os::process_file(pid, "status"), name));
}

// Compares this process with the one that Slurm started, which is as a new step's would be.
void look_at_ancestors(Facts& facts) {
  std::string& wrapping = facts.machine.wrapping;
  int task = getpid();
  int parent = getppid();
  for (; parent > 1 && !os::process_is_slurms(parent); parent = os::parent_of(task = parent)) {
    std::string name = os::process_file(parent, "comm");
    name.erase(std::min(name.find('\n'), name.size()));
    if (is_among(name, measuring_tools)) wrapping = "mpirun runs under " + name;
  }
  if (parent <= 1) task = getpid();
  if (status_of(getpid(), "TracerPid") != "0") wrapping = "mpirun is being traced";
  if (status_of(task, "Gid") != status_of(getpid(), "Gid")) wrapping = "mpirun has another group";
  facts.machine.has_own_mounts =
      task == getpid() ? os::process_file(task, "uid_map").find(" 4294967295") == std::string::npos
                       : mounts_of(task) != mounts_of(getpid());
  if (facts.machine.has_own_mounts) wrapping = "mpirun is in a mount namespace of its own";
  if (status_of(task, "Cpus_allowed") != status_of(getpid(), "Cpus_allowed"))
    facts.caller.cpus = os::allowed_cpus();
}

}  // namespace

void describe_caller(Facts& facts) {
  CallerState& caller = facts.caller;
  for (int resource = 0; resource < RLIM_NLIMITS; ++resource) {
    rlimit limit{};
    if (getrlimit(static_cast<decltype(RLIMIT_CPU)>(resource), &limit) == 0)
      caller.limits.push_back({resource, limit.rlim_cur});
  }
  caller.niceness = getpriority(PRIO_PROCESS, 0);
  const mode_t mask = umask(0);
  umask(mask);
  caller.umask = static_cast<int>(mask);
  if (!facts.job || !facts.job->on_node) return;
  caller.policies = os::own_policies();
  look_at_ancestors(facts);
}

}  // namespace instep::probe
