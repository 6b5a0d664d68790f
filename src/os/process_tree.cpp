#include "os/process_tree.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "model/text.h"
#include "os/files.h"

namespace instep::os {
namespace {

std::string proc_file(int pid, const std::string& name) {
  return try_read_file("/proc/" + std::to_string(pid) + "/" + name).value_or("");
}

// The name in "123 (name) S 45 ..." may hold anything, so the fields count from its end.
long long status_field(int pid, std::size_t index) {
  const std::string status = proc_file(pid, "stat");
  const auto fields = split(std::string_view(status).substr(status.rfind(')') + 1), " ");
  return index < fields.size() ? to_integer(fields[index]).value_or(0) : 0;
}

int parent_of(int pid) { return static_cast<int>(status_field(pid, 1)); }

}  // namespace

void adopt_orphans() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

std::vector<int> descendants_of(int pid) {
  std::vector<int> family = {pid};
  for (std::size_t i = 0; i < family.size(); ++i) {
    for (const std::string& thread :
         list_directory("/proc/" + std::to_string(family[i]) + "/task")) {
      const std::string children = proc_file(family[i], "task/" + thread + "/children");
      for (const std::string_view child : split(children, " "))
        family.push_back(static_cast<int>(*to_integer(child)));
    }
  }
  family.erase(family.begin());
  return family;
}

std::optional<std::string> title_of_ancestor(std::string_view name) {
  for (int pid = getppid(); pid > 1; pid = parent_of(pid)) {
    if (process_is_named(pid, name)) return proc_file(pid, "cmdline");
  }
  return std::nullopt;
}

bool process_is_exiting(int pid) {
  constexpr std::size_t flags = 6;
  constexpr long long exiting_or_signalled = 0x404;
  return (status_field(pid, flags) & exiting_or_signalled) != 0;
}

bool process_is_named(int pid, std::string_view name) {
  return proc_file(pid, "comm") == std::string(name) + "\n";
}

std::vector<int> processes_with(const std::string& assignment) {
  const std::string whole_entry = '\0' + assignment + '\0';
  std::vector<int> found;
  for (const std::string& name : list_directory("/proc")) {
    const int pid = static_cast<int>(to_integer(name).value_or(0));
    if (pid > 0 && ('\0' + proc_file(pid, "environ")).find(whole_entry) != std::string::npos)
      found.push_back(pid);
  }
  return found;
}

}  // namespace instep::os
