// Keeps what might explain a failure, from the agents' reports and srun's lines.
#pragma once

#include <sys/resource.h>

#include <set>

#include "model/facts.h"
#include "mpirun/run/exit_policy.h"

namespace instep::run {

class IncidentLog {
 public:
  explicit IncidentLog(const Facts& facts) {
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

  void observe(const channel::report::Ended& ended, const std::string& node) {
    if (ended.ending.status() != 0 && !ended.after_order) failed_nodes_.insert(node);
    std::vector<RankUsage>& largest = largest_[node];
    largest.push_back({ended.rank.world, ended.rank.rank, node, ended.ending.status(), ended.use});
    std::ranges::sort(largest, std::greater(),
                      [](const RankUsage& rank) { return rank.use.peak_bytes; });
    if (largest.size() > 3) largest.pop_back();
  }

  void observe(const NodeEvidence& evidence) {
    NodeEvidence& kept = nodes_[evidence.node];
    if (!kept.crash) kept = evidence;
  }

  void note_duplicates(std::vector<DuplicateAddress> addresses) {
    known_.duplicate_addresses = std::move(addresses);
  }

  void observe_slurms_line(std::string_view line) {
    const auto has = [line](std::string_view words) { return contains(line, words); };
    if (has("*** STEP ") && has(" CANCELLED AT ") && known_.slurm_cancellation.empty())
      known_.slurm_cancellation = line;
    if (has("error: ") && (has("oom-kill event") || has("oom_kill event")))
      step_ran_out_of_memory();
  }

  void slurm_sent_sigterm() { known_.slurm_sent_sigterm = true; }
  void step_ran_out_of_memory() { known_.slurm_saw_lack_of_memory = true; }

  Incident incident(const Outcome& outcome, bool is_stuck) const {
    Incident incident = known_;
    // A reader that has had enough is no failure to explain.
    incident.status = outcome.message.empty() && !is_stuck ? 0 : outcome.status;
    incident.is_stuck = is_stuck;
    incident.is_loss = outcome.is_loss;
    incident.rank = outcome.rank;
    incident.node = outcome.node;
    incident.signal = outcome.signal;
    incident.failed_nodes = {failed_nodes_.begin(), failed_nodes_.end()};
    for (const auto& [node, ranks] : largest_) append(incident.largest_ranks, ranks);
    for (const auto& [node, evidence] : nodes_) incident.nodes.push_back(evidence);
    return incident;
  }

 private:
  Incident known_;
  std::set<std::string> failed_nodes_;
  std::map<std::string, std::vector<RankUsage>> largest_;
  std::map<std::string, NodeEvidence> nodes_;
};

}  // namespace instep::run
