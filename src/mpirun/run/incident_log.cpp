// Its size grows with the nodes, and not with the ranks.
#include "mpirun/run/incident_log.h"

#include <sys/resource.h>

#include <algorithm>

namespace instep::run {

IncidentLog::IncidentLog(const Facts& facts) {
  known_.library_clash = facts.library.clash;
  known_.traces_crashes = facts.settings.crash_frames.value;
  if (facts.job) known_.job = facts.job->job_id;
  for (const auto& [variable, option] : {std::pair{"SLURM_MEM_PER_NODE", "--mem="},
                                         {"SLURM_MEM_PER_CPU", "--mem-per-cpu="},
                                         {"SLURM_MEM_PER_GPU", "--mem-per-gpu="}}) {
    if (const auto megabytes = lookup(facts.environment, variable))
      known_.memory_request = option + std::string(*megabytes) + "M";
  }
  for (const auto& [resource, soft] : facts.caller.limits) {
    if (soft == RLIM_INFINITY) continue;
    if (resource == RLIMIT_STACK) known_.stack_limit = soft;
    if (resource == RLIMIT_CPU) known_.cpu_time_limit = soft;
    if (resource == RLIMIT_FSIZE) known_.file_size_limit = soft;
  }
}

void IncidentLog::observe(const channel::report::Ended& ended, const std::string& node) {
  if (ended.ending.status() != 0 && !ended.after_order) failed_nodes_.insert(node);
  std::vector<RankUsage>& largest = largest_[node];
  largest.push_back({ended.rank.world, ended.rank.rank, node, ended.ending.status(), ended.use});
  std::ranges::sort(largest, std::greater(),
                    [](const RankUsage& rank) { return rank.use.peak_bytes; });
  if (largest.size() > 3) largest.pop_back();
}

void IncidentLog::observe(const NodeEvidence& evidence) {
  NodeEvidence& kept = nodes_[evidence.node];
  if (!kept.crash) kept = evidence;
}

void IncidentLog::observe_slurms_line(std::string_view line) {
  const auto has = [line](std::string_view words) { return line.find(words) != line.npos; };
  if (has("*** STEP ") && has(" CANCELLED AT ") && known_.slurm_cancellation.empty())
    known_.slurm_cancellation = line;
  if (has("error: ") && (has("oom-kill event") || has("oom_kill event"))) step_ran_out_of_memory();
}

Incident IncidentLog::incident(const Outcome& outcome, bool is_stuck) const {
  Incident incident = known_;
  // A reader that has had enough is no failure to explain.
  incident.status = outcome.message.empty() && !is_stuck ? 0 : outcome.status;
  incident.is_stuck = is_stuck;
  incident.is_loss = outcome.is_loss;
  incident.rank = outcome.rank;
  incident.node = outcome.node;
  incident.signal = outcome.signal;
  incident.failed_nodes = {failed_nodes_.begin(), failed_nodes_.end()};
  for (const auto& [node, ranks] : largest_)
    incident.largest_ranks.insert(incident.largest_ranks.end(), ranks.begin(), ranks.end());
  for (const auto& [node, evidence] : nodes_) incident.nodes.push_back(evidence);
  return incident;
}

}  // namespace instep::run
