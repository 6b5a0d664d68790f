// Reads /proc for the MPI that a rank's processes have loaded and started.
#include "agent/library_watch.h"

#include <fcntl.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "model/family_traits.h"
#include "mpi/families.h"
#include "mpi/stray_library.h"
#include "os/files.h"
#include "os/process_tree.h"

namespace instep::agent {
namespace {

namespace report = channel::report;

// A program that only starts and ends MPI lives for some tens of milliseconds.
constexpr std::chrono::milliseconds between_polls(4);
constexpr int polls_in_a_while = 200;
constexpr std::chrono::seconds time_to_join(5);

// Every MPI_Init reads one of these, and few other programs do. So the agent can sleep beside a
// script, and still see a program that it starts late.
constexpr const char* topology_paths[] = {"/sys/devices/system/cpu/cpu0/topology",
                                          "/sys/devices/system/node/node0"};

// The ranks of a launch inside a rank have a wire-up of their own.
bool is_launcher(int pid) {
  constexpr std::string_view names[] = {"mpirun", "mpiexec", "orterun", "prterun",
                                        "instep", "hydra_",  "srun"};
  const std::string name = os::process_file(pid, "comm");
  return std::ranges::any_of(names,
                             [&](std::string_view start) { return name.starts_with(start); });
}

// Each library's transports make one in MPI_Init, and a program that only links it has none.
bool has_event_queue(int pid) {
  return std::ranges::count(os::open_files_of(pid), "anon_inode:[eventpoll]") > 0;
}

bool lacks_wire_up(int pid, Protocol protocol) {
  const std::string variables = os::process_file(pid, "environ");
  const std::string_view needed = protocol == Protocol::pmix ? "PMIX_NAMESPACE=" : "PMI_FD=";
  return !os::process_is_exiting(pid) && variables.find(needed) == std::string::npos &&
         variables.find("PMI_PORT=") == std::string::npos;
}

}  // namespace

LibraryWatch::LibraryWatch(os::EventLoop& loop, const Assignment& assignment,
                           std::function<void(const channel::Report&)> send)
    : loop_(loop), assignment_(assignment), send_(std::move(send)) {
  if (!assignment.spec.checks_library) return;
  topology_read_.emplace(loop, std::vector{SIGIO}, [this](const auto&) { look_for_a_while(); });
  for (const char* path : topology_paths)
    topology_folders_.emplace_back(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

void LibraryWatch::observe(const channel::Report& news) {
  if (!assignment_.spec.checks_library) return;
  if (const auto* started = std::get_if<report::Started>(&news)) {
    ranks_[started->rank] = {started->pid};
    look_for_a_while();
  } else if (std::holds_alternative<report::Initialized>(news)) {
    any_joined_ = true;
    topology_folders_.clear();
  } else if (const auto* ended = std::get_if<report::Ended>(&news)) {
    on_ended(*ended);
  }
}

void LibraryWatch::look_for_a_while() {
  // Unlike inotify, this costs nothing to close. It fires once.
  for (const os::Descriptor& folder : topology_folders_) fcntl(folder.get(), F_NOTIFY, DN_ACCESS);
  if (std::exchange(polls_left_, polls_in_a_while) == 0)
    loop_.after(between_polls, [this] { poll(); });
}

// A few ranks at a time, so that the cost does not grow with their number.
void LibraryWatch::poll() {
  if (any_joined_ || ranks_.empty()) polls_left_ = 1;
  if (--polls_left_ == 0) return;
  for (std::size_t left = std::min<std::size_t>(ranks_.size(), 4); left > 0; --left)
    look_at(std::next(ranks_.begin(), static_cast<long>(polls_++ % ranks_.size()))->second);
  loop_.after(between_polls, [this] { poll(); });
}

void LibraryWatch::look_at(Watched& rank) {
  std::vector<int> processes = os::descendants_of(rank.pid);
  processes.insert(processes.begin(), rank.pid);
  if (std::ranges::count(processes, rank.mpi_pid) > 0) return;
  for (const int process : processes) {
    if (is_launcher(process)) return;
    const std::string maps = os::process_file(process, "maps");
    const std::string path(mpi::mapped_library(maps));
    if (path.empty()) continue;
    if (path_.empty()) {
      path_ = path;
      has_own_pmix_ = maps.find("/libpmix") != std::string::npos;
      const std::string inside = "/proc/" + std::to_string(process) + "/root" + path;
      file_ = os::Descriptor(open(inside.c_str(), O_RDONLY | O_CLOEXEC));
    }
    if (!has_event_queue(process)) continue;
    rank.mpi_pid = process;
    rank.lacks_wire_up = lacks_wire_up(process, assignment_.spec.protocol);
    return loop_.after(time_to_join, [this] { report_lasting_singletons(); });
  }
}

Family LibraryWatch::loaded_family() {
  if (!family_) {
    const std::string path = file_ ? "/proc/self/fd/" + std::to_string(file_.get()) : path_;
    family_ = mpi::family_by_bytes(os::try_read_file(path).value_or(""));
  }
  return *family_;
}

bool LibraryWatch::speaks_another_protocol() {
  const Protocol offered = assignment_.spec.protocol;
  if (loaded_family() == Family::none) return false;
  return is_open_mpi(loaded_family()) ? offered != Protocol::pmix
                                      : offered != Protocol::pmi && !has_own_pmix_;
}

// Ranks that run alone may do so for hours, so the news does not wait for their end. A slow start
// is no evidence: only ranks that have no way to join are reported.
void LibraryWatch::report_lasting_singletons() {
  for (auto& [id, rank] : ranks_) {
    if (any_joined_) return;
    look_at(rank);
  }
  std::erase_if(ranks_, [this](const auto& entry) {
    const auto& [id, rank] = entry;
    if (rank.mpi_pid == 0 || os::process_is_exiting(rank.mpi_pid) ||
        !(rank.lacks_wire_up || speaks_another_protocol())) {
      return false;
    }
    report_singleton(id);
    return true;
  });
}

void LibraryWatch::on_ended(const report::Ended& ended) {
  const auto rank = ranks_.extract(ended.rank);
  if (!rank || ended.after_order || path_.empty()) return;
  if (ended.ending.status() != 0) {
    if (const auto remark = mpi::remark_on_failure(rank_name(ended.rank), path_, loaded_family(),
                                                   assignment_.spec.family)) {
      send_(report::Warning{"library", *remark});
    }
  } else if (!any_joined_ && rank.mapped().mpi_pid != 0 &&
             (ended.never_initialized || rank.mapped().lacks_wire_up ||
              speaks_another_protocol())) {
    report_singleton(ended.rank);
  }
}

std::string LibraryWatch::rank_name(RankId rank) const {
  return "rank " + std::to_string(rank.rank) + " on " + assignment_.node.name;
}

void LibraryWatch::report_singleton(RankId rank) {
  const LaunchSpec& spec = assignment_.spec;
  if (spec.layout.size() == 1) return;
  const Error error = mpi::singleton_error(rank_name(rank), path_, loaded_family(), spec.family);
  send_(report::Singleton{error.what(), error.advice()});
}

}  // namespace instep::agent
