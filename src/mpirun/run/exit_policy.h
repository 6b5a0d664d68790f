#pragma once

#include <map>
#include <optional>
#include <string>

#include "channel/messages.h"
#include "model/request.h"

namespace instep::run {

struct Outcome {
  int status = 0;
  std::string message;  // empty: nothing to say
  std::string advice;
};

// Decides from the ranks' endings whether the launch goes on, and what its status is. The first
// failure is the first to be heard of, since the nodes' clocks may differ.
class ExitPolicy {
 public:
  enum class Reaction {
    none,
    end_soon,  // the others may be about to finish, or to say the same
    end_now,
  };

  ExitPolicy(const EndPolicy& policy, int ranks) : policy_(policy), running_(ranks) {}

  void observe(const channel::report::Started& started);
  Reaction observe(const channel::report::Initialized& initialized);
  Reaction observe(const channel::report::Aborted& aborted, const std::string& node);
  Reaction observe(const channel::report::Ended& ended, const std::string& node);
  Reaction observe(const channel::report::Failed& failed);
  void observe(const channel::report::Core& core);

  // After end_soon and a wait: whether the launch has to be ended.
  bool must_end_after_wait();

  // The launcher was told to stop by this signal, which it has passed on.
  void interrupt(int signal);

  // Something other than a rank ends the launch. It counts unless a rank has failed already.
  void overrule(Outcome outcome);

  // Replaces the words of a first failure that was only the loss of a process, and says if it did.
  bool explain_loss(const std::string& message, const std::string& advice);

  // Slurm has said so.
  void step_ran_out_of_memory() { step_out_of_memory_ = true; }

  // Ranks that have not been heard to end, started or not.
  int running() const { return running_; }
  bool has_failure() const { return first_failure_ || overruling_ || interrupt_ != 0; }
  std::optional<Ending> first_failure() const;

  Outcome outcome() const;
  std::string describe_statuses() const;

 private:
  struct Failure {
    Outcome outcome;
    long long order = 0;
    // An MPI library aborts when it loses a peer, and that news may beat the news of the peer.
    bool may_be_symptom = false;
    int signal = 0;  // that killed the rank
    bool is_loss = false;
    RankId rank;  // that it killed
    int pid = 0;

    bool precedes(const Failure& other) const {
      return std::pair(may_be_symptom, order) < std::pair(other.may_be_symptom, other.order);
    }
  };

  bool counts(bool after_order) const { return !after_order || interrupt_ != 0; }
  Reaction judge_kill(const channel::report::Ended& ended, const std::string& name);
  Reaction judge_exit(const channel::report::Ended& ended, const std::string& name);
  void record(Failure failure);

  EndPolicy policy_;
  int running_;
  long long events_ = 0;
  std::map<RankId, std::optional<Failure>> aborts_;  // with the failure, if the rank chose its code
  std::map<RankId, std::optional<int>> statuses_;    // only if they are to be printed
  std::optional<Failure> first_failure_;
  std::optional<Outcome> overruling_;
  std::optional<Failure> unfinalized_;
  std::optional<Failure> uninitialized_;
  bool any_initialized_ = false;
  bool end_after_wait_ = false;
  bool cut_short_ = false;
  bool step_out_of_memory_ = false;
  int interrupt_ = 0;
};

}  // namespace instep::run
