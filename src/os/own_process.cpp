#include "os/own_process.h"

#include <sched.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <chrono>
#include <climits>
#include <filesystem>

#include "os/descriptor.h"
#include "os/files.h"

namespace instep::os {
namespace {

rlimit raise_to_hard(int resource) {
  rlimit before{};
  getrlimit(resource, &before);
  const rlimit raised{before.rlim_max, before.rlim_max};
  setrlimit(resource, &raised);
  return before;
}

}  // namespace

constexpr std::size_t numa_mask_words = 16;
constexpr int io_priority_of_process = 1;

Environment current_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto equals = text.find('=');
    if (equals != std::string_view::npos)
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

std::string current_directory(const Environment& environment) {
  std::error_code failure;
  const std::string spelt = value_of(environment, "PWD");
  if (spelt.starts_with('/') && std::filesystem::equivalent(spelt, ".", failure)) return spelt;
  std::string path = std::filesystem::current_path(failure);
  if (failure)
    throw Error("cannot find the current directory: " + failure.message(),
                "change to one that exists");
  return path;
}

std::string host_name() {
  char name[limits::host_name_bytes + 1] = {};
  gethostname(name, limits::host_name_bytes);
  return name;
}

const std::string& own_executable() {
  static const std::string path = std::filesystem::read_symlink("/proc/self/exe");
  return path;
}

std::vector<int> own_descriptors() { return list_numbers("/proc/self/fd"); }

ProcessPolicies own_policies() {
  constexpr unsigned long query = 0xffffffff;
  ProcessPolicies own{
      .memory_nodes = std::vector<unsigned long long>(numa_mask_words),
      .io_priority = static_cast<int>(syscall(SYS_ioprio_get, io_priority_of_process, 0)),
      .scheduler = sched_getscheduler(0),
      .personality = personality(query)};
  syscall(SYS_get_mempolicy, &own.memory_mode, own.memory_nodes.data(), numa_mask_words * 64,
          nullptr, 0);
  if (own.memory_mode == 0) own.memory_nodes.clear();
  return own;
}

void adopt(const ProcessPolicies& policies, const CpuSet& cpus) {
  const sched_param no_priority{};
  if (policies.memory_mode != 0)
    syscall(SYS_set_mempolicy, policies.memory_mode, policies.memory_nodes.data(),
            policies.memory_nodes.size() * 64);
  if (policies.io_priority > 0)
    syscall(SYS_ioprio_set, io_priority_of_process, 0, policies.io_priority);
  if (policies.scheduler > 0) sched_setscheduler(0, policies.scheduler, &no_priority);
  if (policies.personality > 0) personality(policies.personality);
  bind_to_cpus(kernel_mask(cpus));
}

KernelMask kernel_mask(const std::vector<int>& numbers) {
  KernelMask mask;
  for (const size_t number : numbers) {
    mask.resize(std::max(mask.size(), number / ULONG_WIDTH + 1));
    mask[number / ULONG_WIDTH] |= 1UL << number % ULONG_WIDTH;
  }
  return mask;
}

bool bind_to_cpus(const KernelMask& cpus) noexcept {
  return cpus.empty() ||
         syscall(SYS_sched_setaffinity, 0, cpus.size() * sizeof cpus[0], cpus.data()) == 0;
}

CpuSet allowed_cpus() {
  std::vector<unsigned long> mask(limits::cpus_per_node / ULONG_WIDTH + 1);
  if (sched_getaffinity(0, mask.size() * sizeof mask[0],
                        reinterpret_cast<cpu_set_t*>(mask.data())) != 0) {
    throw system_error("read this process's CPUs");
  }
  CpuSet cpus;
  for (int word = 0; word < std::ssize(mask); ++word) {
    for (unsigned long bits = mask[word]; bits != 0; bits &= bits - 1) {
      cpus.push_back(word * ULONG_WIDTH + std::countr_zero(bits));
    }
  }
  return cpus;
}

std::optional<unsigned long long> raise_locked_memory_limit() {
  const rlim_t hard = raise_to_hard(RLIMIT_MEMLOCK).rlim_max;
  if (hard == RLIM_INFINITY) return std::nullopt;
  return hard;
}

unsigned long long raise_open_file_limit() {
  static const rlim_t at_first = raise_to_hard(RLIMIT_NOFILE).rlim_cur;
  return at_first;
}

long long microseconds_now() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
}

}  // namespace instep::os
