// Looks at the ranks here and now, and leaves to instep-unwind whatever might hang.
#include "agent/evidence_gatherer.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "model/text.h"
#include "os/node_state.h"
#include "os/process_tree.h"

namespace instep::agent {
namespace {

// mpirun gives up on a node 7 s after a failure.
constexpr std::chrono::seconds wait_for_files(5);

// Files in /dev/shm keep a cgroup full after their writers are dead. Giving this back leaves us the
// room to say so.
constexpr std::size_t reserve_bytes = 1 << 20;

std::vector<int> family_of(int pid) {
  std::vector<int> family = os::descendants_of(pid);
  family.push_back(pid);
  return family;
}

}  // namespace

EvidenceGatherer::EvidenceGatherer(const Assignment& assignment, Inspector& inspector,
                                   Running running,
                                   std::function<void(const channel::Report&)> send)
    : assignment_(assignment),
      inspector_(inspector),
      running_(std::move(running)),
      send_(std::move(send)),

      reserve_(assignment.memory.limit_bytes > 0 ? reserve_bytes : 0) {}

void EvidenceGatherer::on_crash(TracedCrash crash) {
  for (const Inspector::Subject& rank : running_()) {
    if (std::ranges::count(family_of(rank.pid), crash.process.pid) > 0)
      return on_crash(rank.id, std::move(crash));
  }
}

void EvidenceGatherer::on_ended(const channel::report::Ended& ended) {
  if (ended.ending.signal == SIGKILL && running_().empty()) reserve_ = std::vector<char>();
  const int status = ended.ending.status();
  if (status == 0 || ended.after_order || std::exchange(has_seen_failure_, true)) return;
  // A child's crash is the rank's only if the rank passed its status on, as a shell does.
  TracedCrash seen = std::move(crashes_[ended.rank]);
  if (seen.process.pid != ended.pid &&
      ended.ending.code != exit_status::signal_base + seen.fault.signal)
    seen = {};
  if (seen.process.pid == 0) seen.process.pid = ended.pid;
  const std::vector<Program>& programs = assignment_.spec.programs;
  gather({{.crash = Crash{ended.rank, seen.process.pid, ended.ending.dumped_core, seen.fault}},
          seen.process,
          programs[ended.rank.world > 0 ? 0 : program_of(programs, ended.rank.rank)].directory});
}

void EvidenceGatherer::on_request() {
  if (!has_gathered_) gather({});
}

void EvidenceGatherer::describe_ranks(NodeEvidence& evidence) const {
  cpu_set_t used{};
  for (const Inspector::Subject& rank : running_()) {
    ++evidence.running_ranks;
    for (const int pid : family_of(rank.pid)) {
      for (const std::string& name : os::list_directory("/proc/" + std::to_string(pid) + "/task")) {
        const int thread = static_cast<int>(to_integer(name).value_or(0));
        cpu_set_t own{};
        if (sched_getaffinity(thread, sizeof own, &own) == 0) CPU_OR(&used, &used, &own);
        evidence.busy_threads += os::state_of_process(thread) == 'R' ? 1 : 0;
      }
    }
    if (rank.parent != nullptr && os::state_of_process(rank.parent->pid) == 'T') {
      evidence.stopped.push_back("the helper of rank " + std::to_string(rank.id.rank) + " (pid " +
                                 std::to_string(rank.parent->pid) + ")");
    }
  }
  evidence.cpus = CPU_COUNT(&used);
}

void EvidenceGatherer::gather(EvidenceRequest request) {
  has_gathered_ = true;
  NodeEvidence& evidence = request.evidence;
  evidence.node = assignment_.node.name;
  evidence.memory = os::memory_of_group();
  evidence.memory.kills -= assignment_.memory.kills;
  describe_ranks(evidence);
  // There may be no room for another process.
  if (evidence.memory.kills > 0 && request.crashed.threads.empty()) return send_(evidence);
  const LaunchSpec& spec = assignment_.spec;
  const Program& program = spec.programs.front();
  evidence.file_systems = {
      {"/dev/shm"},
      {std::string(lookup(assignment_.environment, "TMPDIR").value_or("/tmp"))},
      {program.directory}};
  if (!spec.library_path.empty()) evidence.files.push_back({spec.library_path});
  if (const std::string& name = program.argv.front();
      spec.programs.size() == 1 && name.find('/') != std::string::npos) {
    evidence.files.push_back({name.starts_with('/') ? name : program.directory + "/" + name});
  }
  ++gathering_;
  inspector_.run_unwinder(
      request, wait_for_files, [this, evidence](const Inspector::Unwound& read) {
        --gathering_;
        send_(read.trouble.empty() ? channel::decode<NodeEvidence>(read.bytes) : evidence);
      });
}

long long EvidenceGatherer::written_bytes() const {
  long long bytes = 0;
  for (const Inspector::Subject& rank : running_()) {
    for (const int pid : family_of(rank.pid)) {
      const std::string counters = os::process_file(pid, "io");
      // "rchar: N wchar: N", with those of the children that it has waited for.
      if (const auto words = split(counters, " \n"); words.size() > 3)
        bytes += to_integer(words[3]).value_or(0);
    }
  }
  return bytes;
}

}  // namespace instep::agent
