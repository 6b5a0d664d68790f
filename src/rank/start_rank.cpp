#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "diagnose/stacks/capture/crash_tracer.h"
#include "os/files.h"
#include "os/own_process.h"
#include "rank/rank.h"

namespace instep::rank {
namespace {

bool bind_memory(MemoryPolicy::Kind kind, const os::KernelMask& nodes) noexcept {
  using Kind = MemoryPolicy::Kind;
  if (kind == Kind::inherited) return true;
  if (kind == Kind::first_touch) return syscall(SYS_set_mempolicy, MPOL_LOCAL, nullptr, 0UL) == 0;
  // The kernel reads one bit fewer than it is told.
  return syscall(SYS_set_mempolicy, kind == Kind::bind ? MPOL_BIND : MPOL_INTERLEAVE, nodes.data(),
                 nodes.size() * ULONG_WIDTH + 1) == 0;
}

// As far as the node allows.
void apply_caller_state(const CallerState& state) noexcept {
  for (const CallerState::Limit& wanted : state.limits) {
    rlimit limit{};
    getrlimit(wanted.resource, &limit);
    limit.rlim_cur = std::min<rlim_t>(wanted.soft, limit.rlim_max);
    setrlimit(wanted.resource, &limit);
  }
  if (state.niceness > getpriority(PRIO_PROCESS, 0)) setpriority(PRIO_PROCESS, 0, state.niceness);
  if (state.umask >= 0) umask(state.umask);
}

void raise_oom_score(const std::string& score) noexcept {
  const os::Descriptor file(open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC));
  char inherited[8] = {};
  if (read(file.get(), inherited, sizeof inherited - 1) > 0 && strtol(inherited, nullptr, 10) <= 0)
    os::write_some(file.get(), score);
}

// A traced child traps once its program is loaded, and is left stopped there.
int start_as_asked(const os::ProcessSpec& spec, const channel::ExecSpec& exec) {
  const int pid = os::start_process(spec);
  siginfo_t trap{};
  if (!(exec.starts_stopped || exec.is_traced) || waitid(P_PID, pid, &trap, WSTOPPED) != 0)
    return pid;
  ptrace(PTRACE_DETACH, pid, 0, long{SIGSTOP});
  if (exec.is_traced && waitid(P_PID, pid, &trap, WSTOPPED) == 0) stacks::CrashTracer::trace(pid);
  return pid;
}

std::string advice_on_exec(int code, const std::string& first_line) {
  if (code == ENOEXEC) return "it was built for another kind of machine, or is damaged";
  if (code != ENOENT) return {};
  if (first_line.ends_with('\r'))
    return "its #! line ends in a carriage return; save it with Unix line ends";
  return first_line.starts_with("#!") ? "its interpreter is missing: " + first_line
                                      : "its dynamic loader is missing";
}

}  // namespace

int start_rank(const channel::ExecSpec& exec, const std::vector<os::Descriptor>& descriptors) {
  if (descriptors.size() != exec.targets.size()) {
    throw Error("cannot pass a rank its streams on " + exec.node,
                "raise the hard limit on open files (ulimit -Hn)");
  }
  os::ProcessSpec spec{exec.path, exec.argv, &exec.environment, {-1, -1, -1}};
  for (std::size_t i = 0; i < descriptors.size(); ++i) {
    const std::size_t target = exec.targets[i];
    spec.descriptors.resize(std::max(spec.descriptors.size(), target + 1), -1);
    spec.descriptors[target] = descriptors[i].get();
  }
  spec.own_group = exec.own_group;
  spec.dies_with_us = true;
  const os::KernelMask cpus = os::kernel_mask(exec.cpus);
  const os::KernelMask numa_nodes = os::kernel_mask(exec.memory.numa_nodes);
  const std::string oom_score = std::to_string(exec.oom_score);
  spec.prepare = [&]() -> const char* {
    apply_caller_state(exec.state);
    // Under Yama only a process's ancestors may read it, unless it names another.
    prctl(PR_SET_PTRACER, exec.agent);
    if (exec.oom_score > 0) raise_oom_score(oom_score);
    if ((exec.starts_stopped || exec.is_traced) && ptrace(PTRACE_TRACEME, 0, 0, 0) != 0)
      return "trace";
    if (chdir(exec.directory.c_str()) != 0) return "enter the directory of";
    return os::bind_to_cpus(cpus) && bind_memory(exec.memory.kind, numa_nodes)
               ? nullptr
               : "bind the CPUs or the memory of";
  };
  try {
    return start_as_asked(spec, exec);
  } catch (const os::StartError& error) {
    const std::string what = error.what() + (" on " + exec.node);
    if (!error.in_exec()) throw Error(what);
    const std::string first_line = os::first_line_of(exec.path);
    if (error.code() != ENOEXEC || contains(first_line, '\0')) {
      throw Error(what, advice_on_exec(error.code(), first_line), exit_status::cannot_run);
    }
  }
  // A script with no #! line, which execvp and so Hydra give to the shell.
  spec.argv.front() = exec.path;
  spec.argv.insert(spec.argv.begin(), spec.path = "/bin/sh");
  return start_as_asked(spec, exec);
}

}  // namespace instep::rank
