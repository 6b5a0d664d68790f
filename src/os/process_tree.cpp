// Other processes, as /proc shows them.
#include "os/process_tree.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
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
  return try_read_file("/proc/" + std::to_string(pid) + "/" + name).value_or("");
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

void adopt_orphans() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

std::vector<int> descendants_of(int pid, const std::set<int>& spared) {
  std::vector<int> family = {pid};
  for (std::size_t i = 0; i < family.size(); ++i) {
    for (const std::string& thread :
         list_directory("/proc/" + std::to_string(family[i]) + "/task")) {
      const std::string children = process_file(family[i], "task/" + thread + "/children");
      for (const std::string_view child : split(children, " ")) {
        const int number = static_cast<int>(to_integer(child).value_or(0));
        if (number > 0 && !spared.contains(number)) family.push_back(number);
      }
    }
  }
  family.erase(family.begin());
  return family;
}

std::optional<std::string> title_of_ancestor(std::string_view name) {
  for (int pid = getppid(); pid > 1; pid = parent_of(pid)) {
    if (process_is_named(pid, name)) return process_file(pid, "cmdline");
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

bool process_is_named(int pid, std::string_view name) {
  return process_file(pid, "comm") == std::string(name) + "\n";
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
    for (const std::string& name : list_directory("/proc")) {
      const int pid = static_cast<int>(to_integer(name).value_or(0));
      if (pid > 0 && ('\0' + process_file(pid, "environ")).find(whole_entry) != std::string::npos) {
        found |= kill(pid, SIGKILL) == 0;
      }
    }
    if (!found) return;
  }
}

}  // namespace instep::os
