// A process that becomes a wrapper leaves a note in the store, under its id and its time of birth.
// A variable would reach the ranks.
#include "mpirun/next_launcher.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "model/text.h"
#include "mpi/launchers.h"
#include "mpirun/probe/installed_mpi.h"
#include "mpirun/probe/linked_libraries.h"
#include "mpirun/probe/store.h"
#include "os/files.h"
#include "os/process.h"
#include "os/process_tree.h"

namespace instep::mpirun {
namespace {

bool is_launcher_itself(const std::string& path) {
  const std::string file = probe::real_path(path);
  return mpi::library_of_launcher(file.substr(file.rfind('/') + 1)).family != Family::none;
}

std::string note_of(int pid) { return fmt::format("wrappers-{}-{}", pid, os::start_time_of(pid)); }

std::string line_of(const std::string& path) { return "\n" + probe::real_path(path) + "\n"; }

// Beyond a launcher the notes are another launch's, in a rank of which we run.
std::string wrappers_so_far() {
  for (int pid = getpid(); pid > 0 && !is_launcher_itself(fmt::format("/proc/{}/exe", pid));
       pid = os::parent_of(pid)) {
    if (auto note = probe::read_from_store(note_of(pid))) return std::move(*note);
  }
  return {};
}

}  // namespace

std::optional<std::string> next_on_path(const std::string& name, const Environment& environment) {
  std::vector<std::string> found;
  for (std::string& path : os::path_directories(environment)) {
    if (os::is_executable_file(path.append("/").append(name))) found.push_back(std::move(path));
  }
  const std::string tried = wrappers_so_far();
  // What stands before instep and is no MPI's has most likely called it, and so comes last.
  std::string callers;
  const auto instep = std::ranges::find_if(found, probe::is_instep);
  for (auto path = found.begin(); instep != found.end() && path != instep; ++path) {
    if (!probe::library_of_launcher(*path)) callers += line_of(*path);
  }
  for (const std::string& passed : {tried + callers, tried}) {
    for (const std::string& path : found) {
      if (passed.find(line_of(path)) == std::string::npos && !probe::is_instep(path)) return path;
    }
  }
  return std::nullopt;
}

bool has_come_back() { return !wrappers_so_far().empty(); }

void become_launcher(const std::string& path, std::vector<std::string> argv) {
  if (!is_launcher_itself(path)) {
    for (const std::string& name : os::list_directory(probe::store_directory().value_or(""))) {
      const auto parts = split(name, "-");
      if (parts.size() == 3 && parts[0] == "wrappers" &&
          os::start_time_of(static_cast<int>(to_integer(parts[1]).value_or(0))) == 0)
        probe::remove_from_store(name);
    }
    probe::write_to_store(note_of(getpid()), wrappers_so_far() + line_of(path));
  }
  os::hand_over_to(path, std::move(argv));
}

}  // namespace instep::mpirun
