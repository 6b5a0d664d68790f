#include "os/process_tree.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <filesystem>

#include "model/text.h"
#include "os/files.h"

namespace instep::os {
namespace {

// The name in "123 (name) S 45 ..." may hold anything, so the fields count from its end.
long long status_field(int pid, std::size_t index) {
  const std::string status = process_file(pid, "stat");
  const auto fields = split(std::string_view(status).substr(status.rfind(')') + 1), " ");
  return index < fields.size() ? to_integer(fields[index]).value_or(0) : 0;
}

}  // namespace

int parent_of(int pid) { return static_cast<int>(status_field(pid, 1)); }

long long start_time_of(int pid) { return status_field(pid, 19); }

std::string process_file(int pid, const std::string& name) {
  return text_of_file("/proc/" + std::to_string(pid) + "/" + name);
}

std::string_view status_value(std::string_view status, const std::string& name) {
  const auto at = status.find("\n" + name + ":");
  if (at == std::string_view::npos) return "";
  status.remove_prefix(status.find_first_not_of(" \t", at + name.size() + 2));
  return status.substr(0, status.find_first_of(" \n"));
}

std::vector<std::string> open_files_of(int pid) {
  const std::filesystem::path folder = "/proc/" + std::to_string(pid) + "/fd";
  std::vector<std::string> files;
  std::error_code closed_meanwhile;
  for (const std::string& name : list_directory(folder))
    files.push_back(std::filesystem::read_symlink(folder / name, closed_meanwhile));
  return files;
}

std::vector<int> threads_of(int pid) { return list_numbers(fmt::format("/proc/{}/task", pid)); }

void adopt_orphans() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

std::vector<int> descendants_of(int pid, const std::set<int>& spared) {
  std::vector<int> family = {pid};
  for (std::size_t i = 0; i < family.size(); ++i) {
    for (const int thread : threads_of(family[i])) {
      const std::string children = process_file(family[i], fmt::format("task/{}/children", thread));
      for (const std::string_view child : split(children, " ")) {
        const int number = to_int(child);
        if (number > 0 && !spared.contains(number)) family.push_back(number);
      }
    }
  }
  family.erase(family.begin());
  return family;
}

std::optional<std::string> title_of_ancestor(std::string_view name) {
  for (int pid = getppid(); pid > 1; pid = parent_of(pid)) {
    if (trim(process_file(pid, "comm")) == name) return process_file(pid, "cmdline");
  }
  return std::nullopt;
}

char state_of_process(int pid) {
  const std::string status = process_file(pid, "stat");
  return status.empty() ? '\0' : status[std::min(status.rfind(')') + 2, status.size())];
}

bool process_is_exiting(int pid) {
  constexpr std::size_t flags = 6;
  constexpr long long exiting_or_signalled = 0x404;
  return (status_field(pid, flags) & exiting_or_signalled) != 0 ||
         (kill(pid, 0) != 0 && errno == ESRCH);
}

bool process_is_slurms(int pid) {
  const std::string name = process_file(pid, "comm");
  return name == "slurmstepd\n" || (pid > 0 && name.empty() && kill(pid, 0) != 0 && errno == EPERM);
}

void kill_processes_with(const std::string& assignment) {
  const std::string whole_entry = '\0' + assignment + '\0';
  // A process may fork as it is killed, and one that is stuck in the kernel never goes.
  constexpr int most_sweeps = 100;
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    bool found = false;
    for (const int pid : list_numbers("/proc")) {
      if (contains('\0' + process_file(pid, "environ"), whole_entry))
        found |= kill(pid, SIGKILL) == 0;
    }
    if (!found) return;
  }
}

MemoryMap parse_memory_map(std::string_view text) {
  constexpr std::string_view deleted = " (deleted)";
  MemoryMap map;
  for (const std::string_view line : split(text, "\n")) {
    // "START-END rw-p OFFSET DEVICE INODE NAME"
    const std::string_view rest = line.substr(line.find(' ') + 1);
    std::string_view name = line.substr(std::min(line.find_first_of("/["), line.size()));
    const bool is_deleted = name.ends_with(deleted);
    if (is_deleted) name.remove_suffix(deleted.size());
    map.push_back({hexadecimal(line), hexadecimal(line.substr(line.find('-') + 1)), rest[1] == 'w',
                   rest[2] == 'x', hexadecimal(rest.substr(5)), std::string(name), is_deleted,
                   std::string(line)});
  }
  return map;
}

const Mapping* mapping_at(const MemoryMap& map, std::uint64_t address) {
  const auto found = std::ranges::upper_bound(map, address, {}, &Mapping::end);
  return found != map.end() && found->start <= address ? &*found : nullptr;
}

std::uint64_t hexadecimal(std::string_view text) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  std::uint64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, 16);
  return value;
}

}  // namespace instep::os
