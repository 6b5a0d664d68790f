// Gathers a node's evidence when one of its ranks fails, or mpirun asks. It does nothing for a
// healthy launch but hand the ranks the crash hook.
#pragma once

#include <map>

#include "agent/inspector.h"
#include "channel/helper_messages.h"

namespace instep::agent {

// Has the rank preload the crash hook, where the plan asks for that.
void add_crash_hook(const LaunchSpec& spec, channel::ExecSpec& exec);

class EvidenceGatherer {
 public:
  using Running = std::function<std::vector<Inspector::Subject>()>;

  EvidenceGatherer(const Assignment& assignment, Inspector& inspector, Running running,
                   std::function<void(const channel::Report&)> send);

  // A process waits in the crash hook, with its record at that address.
  void on_crash(int pid, std::uint64_t record_address);
  void on_ended(const channel::report::Ended& ended);
  void on_request();

  // All that the running ranks have written so far, to files as well as to streams.
  long long written_bytes() const;

  bool is_busy() const { return gathering_ > 0; }

 private:
  struct SeenCrash {
    Fault fault;
    ProcessSnapshot snapshot;
  };

  void gather(EvidenceRequest request);
  void describe_ranks(NodeEvidence& evidence) const;

  const Assignment& assignment_;
  Inspector& inspector_;
  Running running_;
  std::function<void(const channel::Report&)> send_;

  std::vector<char> reserve_;
  std::map<RankId, SeenCrash> crashes_;
  int gathering_ = 0;
  bool has_gathered_ = false;
  bool has_seen_failure_ = false;
};

}  // namespace instep::agent
