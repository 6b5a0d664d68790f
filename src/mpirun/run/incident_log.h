// Keeps what might explain a failure, from the agents' reports and srun's lines.
#pragma once

#include <map>
#include <set>

#include "channel/messages.h"
#include "model/facts.h"
#include "mpirun/run/exit_policy.h"

namespace instep::run {

class IncidentLog {
 public:
  explicit IncidentLog(const Facts& facts);

  void observe(const channel::report::Ended& ended, const std::string& node);
  void observe(const NodeEvidence& evidence);
  void note_duplicates(std::vector<DuplicateAddress> addresses) {
    known_.duplicate_addresses = std::move(addresses);
  }
  void observe_slurms_line(std::string_view line);
  void slurm_sent_sigterm() { known_.slurm_sent_sigterm = true; }
  void step_ran_out_of_memory() { known_.slurm_saw_lack_of_memory = true; }

  Incident incident(const Outcome& outcome, bool is_stuck) const;

 private:
  Incident known_;
  std::set<std::string> failed_nodes_;
  std::map<std::string, std::vector<RankUsage>> largest_;
  std::map<std::string, NodeEvidence> nodes_;
};

}  // namespace instep::run
