// The two jobs of instep-unwind: a node's stacks, and its evidence.
#include "stacks/unwind/reports.h"

#include <glob.h>

#include <filesystem>

#include "os/files.h"
#include "os/node_state.h"
#include "stacks/merge/core_pattern.h"
#include "stacks/merge/folding.h"
#include "stacks/merge/merging.h"
#include "stacks/merge/names.h"
#include "stacks/unwind/python_frames.h"
#include "stacks/unwind/unwinder.h"

namespace instep::unwind {
namespace {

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

}  // namespace

StackReport merge_snapshots(const std::vector<RankSnapshot>& ranks, const std::string& host,
                            const Environment& environment) {
  Unwinder unwinder;
  const PythonReader python(environment, time_for_python);
  stacks::Merger merger;
  for (const auto& [world, rank, process] : ranks) {
    stacks::Frames frames = stacks::telling_stack(unwinder.unwind(process));
    if (stacks::runs_python(frames))
      frames = stacks::with_script(frames, python.frames_of(process.pid));
    const std::string trouble = !frames.empty()           ? ""
                                : process.trouble.empty() ? "no stack: it could not be unwound"
                                                          : process.trouble;
    const RankProcess who{world, rank, host, process.pid, stacks::state_name(process.state)};
    merger.add(StackReport{.groups = {stacks::group_of(who, std::move(frames), trouble)},
                           .longest_pause_microseconds = process.pause_microseconds});
  }
  return merger.result();
}

namespace {

CoreReport examine_core(int pid, const std::string& directory) {
  const std::string pattern = os::try_read_file("/proc/sys/kernel/core_pattern").value_or("core");
  const bool uses_pid =
      os::try_read_file("/proc/sys/kernel/core_uses_pid").value_or("0\n") != "0\n";
  const auto destination = stacks::core_destination(pattern, uses_pid, pid, directory);
  CoreReport report{.handler = destination.handler,
                    .pattern = pattern.substr(0, pattern.find('\n'))};
  for (const std::string& file : recent_files(destination.glob)) {
    if (auto frames = Unwinder().unwind_core(file, pid)) {
      report.file = file;
      report.frames = stacks::trimmed(std::move(*frames));
      break;
    }
  }
  return report;
}

}  // namespace

NodeEvidence complete_evidence(EvidenceRequest request) {
  NodeEvidence& evidence = request.evidence;
  os::describe_node(evidence);
  if (!evidence.crash) return evidence;
  Crash& crash = *evidence.crash;
  if (crash.dumped_core) crash.core = examine_core(crash.pid, request.directory);
  for (stacks::Frames& frames : Unwinder().unwind(request.crashed))
    crash.core.frames = stacks::trimmed(std::move(frames));
  return evidence;
}

}  // namespace instep::unwind
