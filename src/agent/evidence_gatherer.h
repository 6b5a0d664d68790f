// Gathers a node's evidence when one of its ranks fails, or mpirun asks. It does nothing for a
// healthy launch.
#pragma once

#include <sched.h>

#include "agent/inspector.h"
#include "diagnose/causes/node_state.h"

namespace instep::agent {

// mpirun gives up on a node 7 s after a failure.
constexpr std::chrono::seconds wait_for_files(5);

// Files in /dev/shm keep a cgroup full after their writers are dead. Giving this back leaves us the
// room to say so.
constexpr std::size_t reserve_bytes = 1 << 20;

inline std::vector<int> family_of(int pid) {
  std::vector<int> family = os::descendants_of(pid);
  family.push_back(pid);
  return family;
}

class EvidenceGatherer {
 public:
  EvidenceGatherer(NodeContext& context, Inspector& inspector)
      : context_(context),
        inspector_(inspector),
        reserve_(context.assignment.memory.limit_bytes > 0 ? reserve_bytes : 0) {}

  // Of a rank's process, or of one that it has started. Without a rank, it must still be there.
  void on_crash(RankId rank, TracedCrash crash) { crashes_[rank] = std::move(crash); }

  void on_crash(TracedCrash crash) {
    for (const RunningRank& rank : context_.running_ranks()) {
      if (contains(family_of(rank.pid), crash.process.pid))
        return on_crash(rank.id, std::move(crash));
    }
  }

  void on_ended(const channel::report::Ended& ended) {
    if (ended.ending.signal == SIGKILL && context_.running_ranks().empty())
      reserve_ = std::vector<char>();
    const int status = ended.ending.status();
    if (status == 0 || ended.after_order || std::exchange(has_seen_failure_, true)) return;
    // A child's crash is the rank's only if the rank passed its status on, as a shell does.
    TracedCrash seen = std::move(crashes_[ended.rank]);
    if (seen.process.pid != ended.pid &&
        ended.ending.code != exit_status::signal_base + seen.fault.signal)
      seen = {};
    if (seen.process.pid == 0) seen.process.pid = ended.pid;
    const std::vector<Program>& programs = context_.spec.programs;
    gather({{.crash = Crash{ended.rank, seen.process.pid, ended.ending.dumped_core, seen.fault}},
            seen.process,
            programs[ended.rank.world > 0 ? 0 : program_of(programs, ended.rank.rank)].directory});
  }

  void on_request() {
    if (!has_gathered_) gather({});
  }

  // All that the running ranks have written so far, to files as well as to streams.
  long long written_bytes() const {
    long long bytes = 0;
    for (const RunningRank& rank : context_.running_ranks()) {
      for (const int pid : family_of(rank.pid)) {
        const std::string counters = os::process_file(pid, "io");
        // "rchar: N wchar: N", with those of the children that it has waited for.
        if (const auto words = split(counters, " \n"); words.size() > 3)
          bytes += to_integer(words[3]).value_or(0);
      }
    }
    return bytes;
  }

  bool is_busy() const { return gathering_ > 0; }

 private:
  void gather(EvidenceRequest request) {
    has_gathered_ = true;
    NodeEvidence& evidence = request.evidence;
    evidence.node = context_.node.name;
    evidence.memory = diagnose::memory_of_group();
    evidence.memory.kills -= context_.assignment.memory.kills;
    describe_ranks(evidence);
    // There may be no room for another process.
    if (evidence.memory.kills > 0 && request.crashed.threads.empty())
      return context_.send(evidence);
    const LaunchSpec& spec = context_.spec;
    const Program& program = spec.programs.front();
    evidence.file_systems = {
        {"/dev/shm"},
        {std::string(lookup(context_.assignment.environment, "TMPDIR").value_or("/tmp"))},
        {program.directory}};
    if (!spec.library_path.empty()) evidence.files.push_back({spec.library_path});
    if (const std::string& name = program.argv.front();
        spec.programs.size() == 1 && contains(name, '/')) {
      evidence.files.push_back({name.starts_with('/') ? name : program.directory + "/" + name});
    }
    ++gathering_;
    inspector_.run_unwinder(
        request, wait_for_files, [this, evidence](const Inspector::Unwound& read) {
          --gathering_;
          context_.send(read.trouble.empty() ? channel::decode<NodeEvidence>(read.bytes)
                                             : evidence);
        });
  }

  void describe_ranks(NodeEvidence& evidence) const {
    cpu_set_t used{};
    for (const RunningRank& rank : context_.running_ranks()) {
      ++evidence.running_ranks;
      for (const int pid : family_of(rank.pid)) {
        for (const int thread : os::threads_of(pid)) {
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

  NodeContext& context_;
  Inspector& inspector_;
  std::vector<char> reserve_;
  std::map<RankId, TracedCrash> crashes_;
  int gathering_ = 0;
  bool has_gathered_ = false;
  bool has_seen_failure_ = false;
};

}  // namespace instep::agent
