// Gathers a node's evidence when one of its ranks fails, or mpirun asks. It does nothing for a
// healthy launch.
#pragma once

#include <map>

#include "agent/inspector.h"
#include "channel/helper_messages.h"

namespace instep::agent {

class EvidenceGatherer {
 public:
  using Running = std::function<std::vector<Inspector::Subject>()>;

  EvidenceGatherer(const Assignment& assignment, Inspector& inspector, Running running,
                   std::function<void(const channel::Report&)> send);

  // Of a rank's process, or of one that it has started. Without a rank, it must still be there.
  void on_crash(RankId rank, TracedCrash crash) { crashes_[rank] = std::move(crash); }
  void on_crash(TracedCrash crash);
  void on_ended(const channel::report::Ended& ended);
  void on_request();

  // All that the running ranks have written so far, to files as well as to streams.
  long long written_bytes() const;

  bool is_busy() const { return gathering_ > 0; }

 private:
  void gather(EvidenceRequest request);
  void describe_ranks(NodeEvidence& evidence) const;

  const Assignment& assignment_;
  Inspector& inspector_;
  Running running_;
  std::function<void(const channel::Report&)> send_;

  std::vector<char> reserve_;
  std::map<RankId, TracedCrash> crashes_;
  int gathering_ = 0;
  bool has_gathered_ = false;
  bool has_seen_failure_ = false;
};

}  // namespace instep::agent
