// This process's variables, directory, file and CPUs.
#include "os/own_process.h"

#include <malloc.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <climits>
#include <filesystem>

#include "model/limits.h"
#include "os/descriptor.h"

namespace instep::os {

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
  const std::string spelt(lookup(environment, "PWD").value_or(""));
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

void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
}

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
  std::vector<cpu_set_t> mask(limits::cpus_per_node / CPU_SETSIZE + 1);
  for (const int cpu : cpus) CPU_SET_S(cpu, mask.size() * sizeof mask[0], mask.data());
  if (!cpus.empty()) sched_setaffinity(0, mask.size() * sizeof mask[0], mask.data());
}

CpuSet allowed_cpus() {
  constexpr int word_bits = sizeof(unsigned long) * CHAR_BIT;
  std::vector<unsigned long> mask(limits::cpus_per_node / word_bits + 1);
  if (sched_getaffinity(0, mask.size() * sizeof mask[0],
                        reinterpret_cast<cpu_set_t*>(mask.data())) != 0) {
    throw system_error("read this process's CPUs");
  }
  CpuSet cpus;
  for (int word = 0; word < std::ssize(mask); ++word) {
    for (unsigned long bits = mask[word]; bits != 0; bits &= bits - 1) {
      cpus.push_back(word * word_bits + std::countr_zero(bits));
    }
  }
  return cpus;
}

}  // namespace instep::os
