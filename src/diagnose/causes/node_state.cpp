#include "diagnose/causes/node_state.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "hardware/fabric.h"
#include "os/files.h"

namespace instep::diagnose {
namespace {

// In a file of "NAME VALUE" lines; with no name, the file's one number.
long long figure_in(const std::string& path, std::string_view name = {}) {
  const std::string text = os::text_of_file(path);
  const auto words = split(text, " :\n");
  auto at = name.empty() ? words.begin() : std::ranges::find(words, name);
  if (!name.empty() && at != words.end()) ++at;
  return at == words.end() ? 0 : to_integer(*at).value_or(0);
}

struct GroupFiles {
  const char *root, *limit, *peak, *events, *files_in_memory;
};

constexpr GroupFiles unified{"/sys/fs/cgroup", "/memory.max", "/memory.peak", "/memory.events",
                             "shmem"};
constexpr GroupFiles legacy{"/sys/fs/cgroup/memory", "/memory.limit_in_bytes",
                            "/memory.max_usage_in_bytes", "/memory.oom_control", "total_shmem"};

long long size_of_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_size : -1;
}

// Each task has a group of its own below the step's. Only version 2 adds their kills up.
long long kills_in(const std::string& group, const GroupFiles& files) {
  long long kills = figure_in(group + files.events, "oom_kill");
  if (&files == &unified) return kills;
  for (const std::string& name : os::list_directory(group)) {
    if (name.starts_with("task_"))
      kills += figure_in(group + "/" + name + files.events, "oom_kill");
  }
  return kills;
}

void describe_cpu(NodeEvidence& evidence) {
  constexpr std::string_view features = "sse4_2 avx avx2 fma avx512f avx512_bf16 amx_tile sve sve2";
  const std::string text = os::text_of_file("/proc/cpuinfo");
  for (const std::string_view line :
       split(std::string_view(text).substr(0, text.find("\n\n")), "\n")) {
    const std::string_view value = line.substr(std::min(line.find(": "), line.size() - 2) + 2);
    if (line.starts_with("model name") || line.starts_with("CPU part")) evidence.cpu = value;
    if (!line.starts_with("flags") && !line.starts_with("Features")) continue;
    for (const std::string_view flag : split(value, " ")) {
      if (is_among(flag, features)) evidence.cpu_features.emplace_back(flag);
    }
  }
}

}  // namespace

GroupMemory memory_of_group(const std::string& root) {
  const std::string groups = os::text_of_file(root + "/proc/self/cgroup");
  for (const std::string_view line : split(groups, "\n")) {
    const bool is_unified = line.starts_with("0::");
    if (line.ends_with(":/") || !(is_unified || contains(line, ":memory:"))) continue;
    const GroupFiles& files = is_unified ? unified : legacy;
    std::string path(line.substr(line.find('/')));
    const auto step = path.find("/step_");
    const auto end = step == std::string::npos ? step : path.find('/', step + 1);
    GroupMemory memory{.kills = kills_in(root + files.root + path.substr(0, end), files)};
    for (; !path.empty(); path.erase(path.rfind('/'))) {
      constexpr long long no_limit = 1LL << 60;
      const std::string folder = root + files.root + path;
      const long long limit = figure_in(folder + files.limit);
      if (limit <= 0 || limit >= no_limit) continue;
      return {limit, figure_in(folder + files.peak),
              figure_in(folder + "/memory.stat", files.files_in_memory), memory.kills};
    }
    return memory;
  }
  return {};
}

FileSystemUse use_of_file_system(const std::string& path) {
  struct statvfs use {};
  if (statvfs(path.c_str(), &use) != 0) return {path};
  return {path, static_cast<long long>(use.f_blocks * use.f_frsize),
          static_cast<long long>(use.f_bavail * use.f_frsize), (use.f_flag & ST_RDONLY) != 0};
}

void describe_node(NodeEvidence& evidence) {
  evidence.total_bytes = figure_in("/proc/meminfo", "MemTotal") << 10;
  evidence.available_bytes = figure_in("/proc/meminfo", "MemAvailable") << 10;
  describe_cpu(evidence);
  evidence.ports = hardware::fabric_ports();
  for (FileSystemUse& use : evidence.file_systems) use = use_of_file_system(use.path);
  for (FileSize& file : evidence.files) file.bytes = size_of_file(file.path);
  if (!evidence.crash || evidence.crash->fault.mapped_file.empty()) return;
  Fault& fault = evidence.crash->fault;
  const long long bytes = size_of_file(fault.mapped_file);
  fault.is_past_end_of_file = bytes >= 0 && fault.mapped_offset >= bytes;
  fault.file_system = use_of_file_system(directory_of(fault.mapped_file));
}

}  // namespace instep::diagnose
