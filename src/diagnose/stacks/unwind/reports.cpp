#include "diagnose/stacks/unwind/reports.h"

#include <glob.h>

#include <filesystem>

#include "diagnose/causes/node_state.h"
#include "diagnose/stacks/merge/folding.h"
#include "diagnose/stacks/merge/merging.h"
#include "diagnose/stacks/merge/names.h"
#include "diagnose/stacks/unwind/python_frames.h"
#include "diagnose/stacks/unwind/unwinder.h"

namespace instep::unwind {
namespace {

void append_literally(std::string& glob, std::string_view text) {
  for (const char c : text) {
    if (contains(std::string_view("*?[\\"), c)) glob += '\\';
    glob += c;
  }
}

constexpr std::chrono::seconds time_for_python(5);

// A directory of cores may hold many, and ours is among the latest.
std::vector<std::string> recent_files(const std::string& pattern) {
  std::vector<std::string> files;
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  const auto since = std::filesystem::file_time_type::clock::now() - std::chrono::minutes(10);
  for (std::size_t i = 0; i < found.gl_pathc; ++i) {
    std::error_code unknown;
    if (std::filesystem::last_write_time(found.gl_pathv[i], unknown) > since)
      files.emplace_back(found.gl_pathv[i]);
  }
  globfree(&found);
  return files;
}

CoreReport examine_core(int pid, const std::string& directory) {
  const std::string pattern = os::try_read_file("/proc/sys/kernel/core_pattern").value_or("core");
  const bool uses_pid =
      os::try_read_file("/proc/sys/kernel/core_uses_pid").value_or("0\n") != "0\n";
  const auto destination = core_destination(pattern, uses_pid, pid, directory);
  CoreReport report{.handler = destination.handler,
                    .pattern = pattern.substr(0, pattern.find('\n'))};
  for (const std::string& file : recent_files(destination.glob)) {
    if (auto frames = Unwinder().unwind_core(file, pid)) {
      report.file = file;
      report.frames = stacks::crash_frames(std::move(*frames));
      break;
    }
  }
  return report;
}

struct Sample {
  stacks::Frames frames;
  std::size_t variables = 0;
};

Sample sample_of(Unwinder& unwinder, const ProcessSnapshot& process) {
  std::vector<stacks::Frames> threads;
  Sample sample;
  for (ThreadStack& thread : unwinder.unwind(process)) {
    if (thread.frames.empty()) continue;
    // One thread may wait in MPI while another works. Those of the libraries never stand still.
    const Frame last = stacks::folded(thread.frames).back();
    const bool is_programs = stacks::is_in_mpi(last)
                                 ? stacks::mpi_call_of(last).has_value()
                                 : stacks::owner_of(last.module) != stacks::Owner::c_runtime &&
                                       !contains(last.module, "omp");
    if (threads.empty() || is_programs) sample.variables += thread.variables;
    threads.push_back(std::move(thread.frames));
  }
  sample.frames = stacks::representative_stack(threads);
  return sample;
}

Motion motion_of(Unwinder& unwinder, const RankSnapshot& rank, const Sample& last) {
  // A rank that sleeps between tries at something counts them, and is not busy.
  bool sleeps =
      rank.process.state != 'R' && !last.frames.empty() && !stacks::is_in_mpi(last.frames.back());
  bool has_changed = false;
  for (const ProcessSnapshot& look : rank.earlier) {
    const Sample sample = sample_of(unwinder, look);
    if (sample.frames.empty() || last.frames.empty()) return {};
    if (sample.frames != last.frames) return {.moved = 1};
    sleeps &= look.state != 'R';
    has_changed |= sample.variables != last.variables;
  }
  if (rank.earlier.empty()) return {};
  return has_changed && !sleeps ? Motion{.busy = 1} : Motion{.still = 1};
}

}  // namespace

CoreDestination core_destination(std::string_view pattern, bool uses_pid, int pid,
                                 std::string_view directory) {
  pattern = pattern.substr(0, pattern.find('\n'));
  if (pattern.starts_with('|') || pattern.starts_with('@')) {
    pattern.remove_prefix(std::min(pattern.find_first_not_of("|@ "), pattern.size()));
    return {.handler = std::string(pattern.substr(0, pattern.find(' ')))};
  }
  std::string glob;
  if (!pattern.starts_with('/')) append_literally(glob, std::string(directory) + "/");
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '%') {
      append_literally(glob, pattern.substr(at, 1));
    } else if (++at < pattern.size()) {
      uses_pid &= pattern[at] != 'p';
      glob += pattern[at] == 'p' ? std::to_string(pid) : pattern[at] == '%' ? "%" : "*";
    }
  }
  if (uses_pid) glob.append(".").append(std::to_string(pid));
  return {.glob = glob};
}

StackReport merge_snapshots(const std::vector<RankSnapshot>& ranks, const std::string& host,
                            const Environment& environment) {
  Unwinder unwinder;
  const PythonReader python(environment, time_for_python);
  stacks::Merger merger;
  for (const RankSnapshot& snapshot : ranks) {
    const auto& [world, rank, process, earlier] = snapshot;
    const Sample sample = sample_of(unwinder, process);
    stacks::Frames frames = sample.frames;
    const bool runs_python = stacks::runs_python(frames);
    if (runs_python) frames = stacks::with_script(frames, python.frames_of(process.pid));
    const std::string trouble = !frames.empty()           ? ""
                                : process.trouble.empty() ? "no stack: it could not be unwound"
                                                          : process.trouble;
    const RankProcess who{world, rank, host, process.pid, stacks::state_name(process.state)};
    StackGroup group = stacks::group_of(who, std::move(frames), trouble);
    group.motion = motion_of(unwinder, snapshot, sample);
    merger.add(StackReport{
        {std::move(group)}, {}, process.pause_microseconds, runs_python && !python.has_tool()});
  }
  return merger.result();
}

NodeEvidence complete_evidence(EvidenceRequest request) {
  NodeEvidence& evidence = request.evidence;
  diagnose::describe_node(evidence);
  if (!evidence.crash) return evidence;
  Crash& crash = *evidence.crash;
  if (crash.dumped_core) crash.core = examine_core(crash.pid, request.directory);
  for (ThreadStack& thread : Unwinder().unwind(request.crashed))
    crash.core.frames = stacks::crash_frames(std::move(thread.frames));
  return evidence;
}

}  // namespace instep::unwind
