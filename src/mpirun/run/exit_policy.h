// Decides from the ranks' endings whether the launch goes on, and what its status is. The first
// failure is the first to be heard of, since the nodes' clocks may differ.
#pragma once

#include "channel/messages.h"
#include "model/family_traits.h"
#include "model/request.h"

namespace instep::run {

struct Outcome {
  int status = 0;
  std::string message;  // empty: nothing to say
  std::string advice;
  std::string node;  // where it happened; empty: nowhere in particular
  std::optional<RankId> rank;
  int signal = 0;        // that killed the rank
  bool is_loss = false;  // of a process that the ranks depend on
};

class ExitPolicy {
 public:
  enum class Reaction {
    none,
    run_on,    // a rank has failed, but the library's launcher would let the others be
    end_soon,  // the others may be about to finish, or to say the same
    end_now,
  };

  ExitPolicy(const EndPolicy& policy, const FamilyTraits& launcher, int ranks)
      : policy_(policy), launcher_(launcher), running_(ranks) {}

  void observe(const channel::report::Started& started);
  Reaction observe(const channel::report::Initialized& initialized);
  Reaction observe(const channel::report::Aborted& aborted, const std::string& node);
  Reaction observe(const channel::report::Ended& ended, const std::string& node);
  Reaction observe(const channel::report::Failed& failed, const std::string& node);
  void observe(const channel::report::Signalled& signal);

  // After end_soon and a wait: whether the launch has to be ended.
  bool must_end_after_wait();

  // The launcher was told to stop by this signal, which it has passed on.
  void interrupt(int signal);

  // Something other than a rank ends the launch. It counts unless a rank has failed already.
  void overrule(Outcome outcome);
  // The first failure was only a symptom of this.
  void replace(Outcome outcome) { overruling_ = std::move(outcome); }
  void time_out();

  // The ranks, or their output, did not get to their end.
  void cut_short() { cut_short_ = true; }

  // Replaces the words of a first failure that was only the loss of a process, and says if it did.
  bool explain_loss(const std::string& message, const std::string& advice);

  // Ranks that have not been heard to end, started or not.
  int running() const { return running_; }
  bool has_failure() const { return first_failure_ || overruling_ || interrupt_ != 0; }
  bool has_loss() const { return has_loss_; }
  bool has_timed_out() const { return timed_out_; }
  // Slurm has told the ranks to end.
  bool is_cancelled() const { return cancelled_; }
  std::optional<Ending> first_failure() const;

  Outcome outcome() const;
  std::string describe_statuses() const;

 private:
  struct Failure {
    Outcome outcome;
    long long order = 0;
    // An MPI library aborts when it loses a peer, and that news may beat the news of the peer.
    bool may_be_symptom = false;

    bool precedes(const Failure& other) const {
      return std::pair(may_be_symptom, order) < std::pair(other.may_be_symptom, other.order);
    }
  };

  bool counts(bool after_order) const { return !after_order || interrupt_ != 0; }
  Reaction judge_absence(const channel::report::Ended& ended, const std::string& name);
  Reaction judge_kill(const channel::report::Ended& ended, const std::string& node);
  Reaction judge_exit(const channel::report::Ended& ended, const std::string& node);
  void record(Failure failure);

  EndPolicy policy_;
  FamilyTraits launcher_;
  int running_;
  long long events_ = 0;
  std::map<RankId, Failure> aborts_;
  std::map<RankId, std::optional<int>> statuses_;  // only if they are to be printed
  std::optional<Failure> first_failure_;
  std::optional<Outcome> overruling_;
  std::optional<Failure> unfinalized_;
  std::optional<Failure> uninitialized_;
  bool any_initialized_ = false;
  bool has_loss_ = false;
  bool timed_out_ = false;
  bool cancelled_ = false;
  bool end_after_wait_ = false;
  bool cut_short_ = false;

  int interrupt_ = 0;
};

}  // namespace instep::run
