#include "agent/library_watch.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "model/family_traits.h"
#include "mpi/families.h"
#include "os/files.h"
#include "os/process_tree.h"

namespace instep::agent {
namespace {

namespace report = channel::report;
using std::chrono::milliseconds;

// A program that only starts and ends MPI lives for some tens of milliseconds. One that a script
// starts late is likelier to run for long.
milliseconds pause_after(std::size_t polls) {
  constexpr std::size_t shortest = 4;
  constexpr std::size_t longest = 250;
  constexpr std::size_t polls_for_each_more = 100;
  return milliseconds(std::min(shortest + polls / polls_for_each_more, longest));
}

// The ranks of a launch inside a rank have a wire-up of their own.
bool is_launcher(int pid) {
  constexpr std::string_view names[] = {"mpirun",  "mpiexec", "mpiexec.hydra",   "orterun",
                                        "prterun", "instep",  "hydra_pmi_proxy", "mpirun.openmpi"};
  const std::string name = os::try_read_file("/proc/" + std::to_string(pid) + "/comm").value_or("");
  return std::count(std::begin(names), std::end(names), name.substr(0, name.find('\n'))) > 0;
}

// Outside a container and with its wire-up at hand, a process that does not join has not called
// MPI_Init, as when it only prints its usage.
bool could_join(const std::string& process, Protocol protocol) {
  std::error_code gone;
  if (std::filesystem::read_symlink(process + "/ns/mnt", gone) !=
          std::filesystem::read_symlink("/proc/self/ns/mnt", gone) &&
      std::filesystem::exists(process + "/ns/mnt", gone))
    return false;
  const std::string variables = os::try_read_file(process + "/environ").value_or("");
  if (variables.empty() && !std::filesystem::exists(process + "/exe", gone)) return true;
  if (protocol == Protocol::pmix) return variables.find("PMIX_NAMESPACE=") != std::string::npos;
  return variables.find("PMI_FD=") != std::string::npos &&
         std::filesystem::is_socket(process + "/fd/3", gone);
}

}  // namespace

LibraryWatch::LibraryWatch(os::EventLoop& loop, const Assignment& assignment,
                           std::function<void(const channel::Report&)> send)
    : loop_(loop), assignment_(assignment), send_(std::move(send)) {}

void LibraryWatch::observe(const channel::Report& news) {
  if (!assignment_.spec.checks_library) return;
  if (const auto* started = std::get_if<report::Started>(&news)) {
    running_[started->rank] = started->pid;
    if (!std::exchange(is_polling_, true)) loop_.after(pause_after(0), [this] { poll(); });
  } else if (std::holds_alternative<report::Initialized>(news)) {
    sighting_.joined = true;
  } else if (const auto* ended = std::get_if<report::Ended>(&news)) {
    running_.erase(ended->rank);
    sighting_.failed |= ended->ending.status() != 0 && !ended->after_order;
    sighting_.would_see = ended->never_initialized && !ended->after_order;
    sighting_.ended = running_.empty() && !sighting_.failed;
    judge();
  }
}

// One rank at a time, so that the cost does not grow with their number.
void LibraryWatch::poll() {
  is_polling_ = !running_.empty() && !sighting_.joined && !has_remarked_;
  if (!is_polling_) return;
  const auto& [rank, pid] =
      *std::next(running_.begin(), static_cast<long>(polls_++ % running_.size()));
  look_at(rank, pid);
  is_polling_ = sighting_.path.empty();
  if (is_polling_) return loop_.after(pause_after(polls_), [this] { poll(); });
  // Ranks that run alone may do so for hours, so the news does not wait for their end.
  loop_.after(std::chrono::seconds(5), [this] { judge(); });
}

void LibraryWatch::look_at(RankId rank, int pid) {
  std::vector<int> processes = os::descendants_of(pid);
  processes.insert(processes.begin(), pid);
  for (const int process : processes) {
    if (is_launcher(process)) return;
    const std::string directory = "/proc/" + std::to_string(process);
    const std::string maps = os::try_read_file(directory + "/maps").value_or("");
    const std::string path(mpi::mapped_library(maps));
    if (path.empty()) continue;
    sighting_.path = path;
    could_join_ = could_join(directory, assignment_.spec.protocol);
    sighting_.rank = "rank " + std::to_string(rank.rank) + " on " + assignment_.node.name;
    // Opened now and read only if need be: in a container, the path ends with the process.
    file_ = os::Descriptor(open((directory + "/root" + path).c_str(), O_RDONLY | O_CLOEXEC));
    return;
  }
}

void LibraryWatch::judge() {
  if (has_remarked_ || sighting_.path.empty() || (sighting_.joined && !sighting_.failed)) return;
  if (sighting_.loaded == Family::none) {
    const auto bytes =
        os::try_read_file(file_ ? "/proc/self/fd/" + std::to_string(file_.get()) : sighting_.path);
    sighting_.loaded = mpi::family_by_bytes(bytes.value_or(""));
  }
  const LaunchSpec& spec = assignment_.spec;
  const bool speaks_ours = is_open_mpi(sighting_.loaded) == (spec.protocol == Protocol::pmix);
  if (could_join_ && speaks_ours && !sighting_.failed) return;
  if (const auto remark = mpi::remark_on(sighting_, spec.family, spec.layout.size())) {
    has_remarked_ = true;
    send_(report::Warning{"library", *remark});
  }
}

}  // namespace instep::agent
