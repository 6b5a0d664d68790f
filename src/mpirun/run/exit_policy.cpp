#include "mpirun/run/exit_policy.h"

#include "os/signals.h"

namespace instep::run {
namespace {

namespace report = channel::report;

// Only eight bits reach the shell, and a code that is not 0 must not become 0.
int abort_status(int code) { return code != 0 && (code & 0xff) == 0 ? 1 : code & 0xff; }

std::string name_of_rank(RankId rank, const std::string& node) {
  return (rank.world > 0 ? "spawned rank " : "rank ") + std::to_string(rank.rank) + " on " + node;
}

Outcome left_others_waiting(const std::string& name, const char* call) {
  return {exit_status::unfinalized,
          name + " exited with status 0 without calling " + call + ", and left the others waiting"};
}

}  // namespace

void ExitPolicy::record(Failure failure) {
  if (!first_failure_ || failure.precedes(*first_failure_)) first_failure_ = std::move(failure);
}

void ExitPolicy::observe(const report::Started& started) {
  running_ += started.rank.world > 0 ? 1 : 0;
  if (policy_.print_all_statuses) statuses_[started.rank];
}

ExitPolicy::Reaction ExitPolicy::observe(const report::Initialized& /*initialized*/) {
  return !std::exchange(any_initialized_, true) && uninitialized_ ? Reaction::end_soon
                                                                  : Reaction::none;
}

ExitPolicy::Reaction ExitPolicy::observe(const report::Aborted& aborted, const std::string& node) {
  if (!counts(aborted.after_order)) return Reaction::end_now;
  // The libraries report both in the same way.
  const Outcome outcome{abort_status(aborted.code),
                        name_of_rank(aborted.rank, node) + " aborted with code " +
                            std::to_string(aborted.code) +
                            ", by MPI_Abort or after an error in MPI",
                        "", node, aborted.rank};
  record({outcome, ++events_, true});
  aborts_[aborted.rank] = {outcome, events_};
  return Reaction::end_now;
}

void ExitPolicy::observe(const report::Signalled& signal) {
  cancelled_ |= signal.number == SIGTERM;
}

ExitPolicy::Reaction ExitPolicy::observe(const report::Failed& failed, const std::string& node) {
  has_loss_ |= failed.is_loss;
  if (failed.is_loss && interrupt_ != 0) {
    cut_short_ = true;
  } else if (counts(failed.after_order)) {
    record(
        {{failed.status, failed.message, failed.advice, node, {}, 0, failed.is_loss}, ++events_});
  }
  return Reaction::end_now;
}

ExitPolicy::Reaction ExitPolicy::observe(const report::Ended& ended, const std::string& node) {
  --running_;
  ++events_;
  if (policy_.print_all_statuses) statuses_[ended.rank] = ended.ending.status();
  if (const auto abort = aborts_.find(ended.rank); abort != aborts_.end()) {
    // A rank that exits after its abort can bring others down before we act, so it goes first.
    // But if it was still there when we acted, another rank's exit code was the cause of its abort.
    if (ended.ending.signal == 0 && first_failure_ &&
        first_failure_->order >= abort->second.order &&
        (!ended.after_order || first_failure_->outcome.signal != 0))
      record(abort->second);
    return Reaction::none;
  }
  if (!counts(ended.after_order)) return Reaction::none;
  return ended.ending.signal != 0 ? judge_kill(ended, node) : judge_exit(ended, node);
}

ExitPolicy::Reaction ExitPolicy::judge_kill(const report::Ended& ended, const std::string& node) {
  const int signal = ended.ending.signal;
  // After the user's signal, SIGKILL is ours, at the end of the grace.
  if (signal == SIGKILL && !ended.out_of_memory && interrupt_ != 0) {
    cut_short_ = true;
    return Reaction::none;
  }
  const std::string cause = ended.out_of_memory ? "the kernel, because it ran out of memory"
                                                : os::describe_signal(signal);
  record({{ended.ending.status(), name_of_rank(ended.rank, node) + " was killed by " + cause, "",
           node, ended.rank, signal},
          events_});
  if (!policy_.any_failure_ends_launch) return Reaction::none;
  const bool ends_others = ended.unfinalized || launcher_.ends_at_status ||
                           (ended.never_initialized && launcher_.ends_at_serial_crash);
  return ends_others ? Reaction::end_now : judge_absence(ended, name_of_rank(ended.rank, node));
}

// Ranks that call MPI_Init wait for ever for one that has ended without it.
ExitPolicy::Reaction ExitPolicy::judge_absence(const report::Ended& ended,
                                               const std::string& name) {
  if (ended.never_initialized && !uninitialized_) {
    uninitialized_ = {left_others_waiting(name, "MPI_Init"), ++events_};
    if (any_initialized_) return Reaction::end_soon;
  }
  return first_failure_ ? Reaction::run_on : Reaction::none;
}

ExitPolicy::Reaction ExitPolicy::judge_exit(const report::Ended& ended, const std::string& node) {
  const std::string name = name_of_rank(ended.rank, node);
  const bool may_end = policy_.any_failure_ends_launch;
  const int code = ended.ending.code;
  const Outcome failure{code, fmt::format("{} exited with status {}", name, code), "", node,
                        ended.rank};
  if (code != 0 && policy_.exit_status_counts) {
    record({failure, events_});
    if (!may_end) return Reaction::none;
    if (!ended.unfinalized && !launcher_.ends_at_status) return judge_absence(ended, name);
    end_after_wait_ = true;
    return ended.unfinalized ? Reaction::end_now : Reaction::end_soon;
  }
  if (!may_end || !policy_.unfinalized_exit_fails || interrupt_ != 0) return Reaction::none;
  if (ended.unfinalized && !unfinalized_) {
    unfinalized_ = {code != 0 ? failure : left_others_waiting(name, "MPI_Finalize"), events_};
    launcher_.requires_finalize &= code == 0;  // a status that is ignored excuses that too
    return Reaction::end_soon;
  }
  return judge_absence(ended, name);
}

bool ExitPolicy::must_end_after_wait() {
  if (running_ == 0) return end_after_wait_;
  if (unfinalized_) record(*unfinalized_);
  if (uninitialized_ && any_initialized_) record(*uninitialized_);
  return true;
}

void ExitPolicy::interrupt(int signal) {
  if (interrupt_ == 0 && !first_failure_) interrupt_ = signal;
}

void ExitPolicy::overrule(Outcome outcome) {
  if (!overruling_ && !first_failure_) overruling_ = std::move(outcome);
}

void ExitPolicy::time_out() {
  timed_out_ = true;
  overrule({exit_status::timed_out});
}

bool ExitPolicy::explain_loss(const std::string& message, const std::string& advice) {
  if (!first_failure_ || !first_failure_->outcome.is_loss) return false;
  first_failure_->outcome.message = message;
  first_failure_->outcome.advice = advice;
  return true;
}

std::optional<Ending> ExitPolicy::first_failure() const {
  if (!first_failure_) return std::nullopt;
  const int signal = first_failure_->outcome.signal;
  return Ending{signal != 0 ? 0 : first_failure_->outcome.status, signal};
}

Outcome ExitPolicy::outcome() const {
  if (overruling_) return *overruling_;
  const int interrupted_status = exit_status::signal_base + interrupt_;
  const auto is_by_our_signal = [&](int status) {
    return status == interrupted_status || status == exit_status::signal_base + SIGTERM;
  };
  if (interrupt_ != 0 && (first_failure_ ? is_by_our_signal(first_failure_->outcome.status)
                                         : running_ > 0 || cut_short_)) {
    return {interrupted_status, "the launch was ended by " + os::describe_signal(interrupt_)};
  }
  if (!first_failure_ && running_ > 0) {
    return {exit_status::refused,
            "instep never learned how " + counted(running_, "rank") + " ended",
            "mpirun --doctor looks for the cause"};
  }
  if (!first_failure_ && unfinalized_ && launcher_.requires_finalize) {
    const std::string& message = unfinalized_->outcome.message;
    return {exit_status::unfinalized, message.substr(0, message.rfind(',')),
            "the launcher of " + std::string(launcher_.title) + " also treats that as a failure"};
  }
  if (!first_failure_) return {};
  const Outcome& first = first_failure_->outcome;
  // A rank that lost a peer may fail before the wait for that peer is over.
  return unfinalized_ && unfinalized_->precedes(*first_failure_) ? unfinalized_->outcome : first;
}

std::string ExitPolicy::describe_statuses() const {
  std::string text = "exit statuses by rank:";
  for (const auto& rank : statuses_)
    text += " " + (rank.second ? std::to_string(*rank.second) : "?");
  return text;
}

}  // namespace instep::run
