#pragma once

#include <map>
#include <memory>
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

  ExitPolicy(const EndPolicy& policy, int ranks) : policy_(policy), running_(ranks) {}

  Reaction observe(const Event& event);

  // After end_soon and a wait: whether the launch has to be ended.
  bool must_end_after_wait();

  // The launcher was told to stop by this signal, which it has passed on.
  void interrupt(int signal);

  // Something other than a rank ends the launch. It counts unless a rank has failed already.
  void overrule(Outcome outcome);

  // The nodes of ranks that started and were never heard to end.
  std::vector<std::string> silent_nodes() const;

  // `srun_status` is given if the ranks were in a step.
  Outcome outcome(std::optional<int> srun_status) const;

  std::string describe_statuses() const;

 private:
  struct Failure {
    Outcome outcome;
    long long time = 0;
    // An MPI library aborts when it loses a peer, and that news may beat the news of the peer.
    bool may_be_symptom = false;

    bool precedes(const Failure& other) const {
      return std::pair(may_be_symptom, time) < std::pair(other.may_be_symptom, other.time);
    }
  };

  void observe_abort(const Event& event);
  Reaction observe_ending(const Event& event);
  void record(Failure failure);
  Outcome outcome_of_lost_step(int srun_status) const;
  std::string name(RankId rank) const;
  Outcome left_others_waiting(RankId rank, const char* call) const;

  struct RankState {
    std::string node;
    std::optional<int> status;
    bool aborted = false;
    std::unique_ptr<Failure> abort;  // one that it chose itself
  };

  EndPolicy policy_;
  int running_;
  std::map<RankId, RankState> ranks_;
  std::optional<Failure> first_failure_;
  std::optional<Outcome> overruling_;
  std::optional<Failure> unfinalized_;
  std::optional<Failure> uninitialized_;
  bool any_initialized_ = false;
  bool end_after_wait_ = false;
  bool cut_short_ = false;
  int interrupt_ = 0;
};

}  // namespace instep::launch
