#pragma once

#include <map>
#include <optional>
#include <string>

#include "launch/messages.h"
#include "model/request.h"

namespace instep::launch {

struct Outcome {
  int status = 0;
  std::string message;  // empty: nothing to say
  std::string advice;
};

// Decides from the ranks' endings whether the launch goes on, and what its status is.
class ExitPolicy {
 public:
  enum class Reaction {
    none,
    end_soon,  // the others may be about to finish, or to say the same
    end_now,
  };

  // `slurm_ends_step`: Slurm's PMIx plugin kills the step when a rank aborts or leaves unfinalized.
  ExitPolicy(const EndPolicy& policy, int ranks, bool slurm_ends_step);

  Reaction observe(const Event& event);

  // After end_soon and a wait: whether the launch has to be ended.
  bool must_end_after_wait();

  // The launcher was told to stop by this signal, which it has passed on.
  void interrupt(int signal);

  // Something other than a rank ends the launch. It counts unless a rank has failed already.
  void overrule(Outcome outcome);

  int running() const { return running_; }

  // The nodes of ranks that started and were never heard to end.
  std::vector<std::string> silent_nodes() const;

  // `srun_status` is given if the ranks were in a step.
  Outcome outcome(std::optional<int> srun_status) const;

  std::string describe_statuses() const;

 private:
  struct Failure {
    Outcome outcome;
    long long time = 0;
    bool is_symptom = false;  // likely caused by another rank's failure, which is to be preferred
    bool by_sigkill = false;
  };

  Reaction observe_ending(const Event& event);
  void record(Failure failure);
  Outcome outcome_of_lost_step(int srun_status) const;
  std::string name(RankId rank) const;
  Outcome left_others_waiting(RankId rank, const char* call) const;

  struct RankState {
    std::string node;
    std::optional<int> status;
  };

  EndPolicy policy_;
  bool slurm_ends_step_;
  int running_;
  std::map<RankId, RankState> ranks_;
  std::optional<Failure> first_failure_;
  std::optional<Outcome> overruling_;
  std::optional<RankId> first_to_leave_;  // exited with 0
  std::optional<Failure> unfinalized_;
  std::optional<Failure> uninitialized_;
  std::optional<RankId> announced_abort_;
  bool any_initialized_ = false;
  bool end_after_wait_ = false;
  int interrupt_ = 0;
};

}  // namespace instep::launch
