#include "launch/exit_policy.h"

#include <csignal>
#include <set>

#include "model/error.h"
#include "model/text.h"
#include "os/signals.h"
#include "slurm/hostlist.h"
#include "slurm/srun_messages.h"

namespace instep::launch {
namespace {

constexpr int killed_status = exit_status::signal_base + SIGKILL;

constexpr const char* memory_advice =
    "ask Slurm for more with --mem or --mem-per-cpu, or put fewer ranks on each node";

// Only eight bits reach the shell, and a code that is not 0 must not become 0.
int abort_status(long long code) {
  return code != 0 && (code & 0xff) == 0 ? 1 : static_cast<int>(code & 0xff);
}

}  // namespace

std::string ExitPolicy::name(RankId rank) const {
  const auto known = ranks_.find(rank);
  return (rank.world > 0 ? "spawned rank " : "rank ") + std::to_string(rank.rank) +
         (known == ranks_.end() ? "" : " on " + known->second.node);
}

Outcome ExitPolicy::left_others_waiting(RankId rank, const char* call) const {
  return {exit_status::unfinalized, name(rank) + " exited with status 0 without calling " + call +
                                        ", and left the others waiting"};
}

void ExitPolicy::record(Failure failure) {
  if (!first_failure_ || failure.precedes(*first_failure_)) first_failure_ = std::move(failure);
}

ExitPolicy::Reaction ExitPolicy::observe(const Event& event) {
  const bool counts = (event.flags & Event::after_order) == 0 || interrupt_ != 0;
  switch (event.kind) {
    case Event::Kind::started:
      ranks_[event.rank].node = event.text;
      running_ += event.rank.world > 0 ? 1 : 0;
      return Reaction::none;
    case Event::Kind::initialized:
      return !std::exchange(any_initialized_, true) && uninitialized_ ? Reaction::end_soon
                                                                      : Reaction::none;
    case Event::Kind::aborted:
      if (counts) observe_abort(event);
      return Reaction::end_now;
    case Event::Kind::failed: {
      const auto newline = std::min(event.text.find('\n'), event.text.size());
      if (counts) {
        record({{static_cast<int>(event.value), std::string(event.text.substr(0, newline)),
                 std::string(event.text.substr(newline))},
                event.time});
      }
      return Reaction::end_now;
    }
    case Event::Kind::exited:
    case Event::Kind::killed:
      --running_;
      ranks_[event.rank].status =
          static_cast<int>(event.value) +
          (event.kind == Event::Kind::killed ? exit_status::signal_base : 0);
      if (const RankState& rank = ranks_[event.rank]; rank.aborted) {
        // Only a rank that exits after its abort can bring others down before we act.
        if (rank.abort && event.kind == Event::Kind::exited) record(*rank.abort);
        return Reaction::none;
      }
      return counts ? observe_ending(event) : Reaction::none;
    default:
      return Reaction::none;
  }
}

void ExitPolicy::observe_abort(const Event& event) {
  const std::string what =
      name(event.rank) + " called MPI_Abort with code " + std::to_string(event.value);
  const Outcome outcome{abort_status(event.value), what};
  record({outcome, event.time, true});
  // MPICH's own error codes are long.
  RankState& rank = ranks_[event.rank];
  rank.aborted = true;
  if (event.value <= 0xff) rank.abort = std::make_unique<Failure>(Failure{outcome, event.time});
}

ExitPolicy::Reaction ExitPolicy::observe_ending(const Event& event) {
  const int value = static_cast<int>(event.value);
  const bool unfinalized = (event.flags & Event::unfinalized) != 0;
  const bool may_end = policy_.any_failure_ends_launch;
  if (event.kind == Event::Kind::killed) {
    const bool out_of_memory = (event.flags & Event::out_of_memory) != 0;
    // After the user's signal, SIGKILL is ours, at the end of the grace.
    if (value == SIGKILL && !out_of_memory && interrupt_ != 0) {
      cut_short_ = true;
      return Reaction::none;
    }
    const std::string cause =
        out_of_memory ? "the kernel, because it ran out of memory" : os::describe_signal(value);
    record({{exit_status::signal_base + value, name(event.rank) + " was killed by " + cause,
             out_of_memory ? memory_advice : ""},
            event.time});
    return may_end ? Reaction::end_now : Reaction::none;
  }
  if (value != 0) {
    record(
        {{value, name(event.rank) + " exited with status " + std::to_string(value)}, event.time});
    if (!may_end || !(unfinalized || policy_.nonzero_exit_ends_launch)) return Reaction::none;
    end_after_wait_ = true;
    return unfinalized ? Reaction::end_now : Reaction::end_soon;
  }

  if (!may_end || !policy_.unfinalized_exit_fails || interrupt_ != 0) return Reaction::none;
  if (unfinalized && !unfinalized_) {
    unfinalized_ = {left_others_waiting(event.rank, "MPI_Finalize"), event.time};
    return Reaction::end_soon;
  }
  if ((event.flags & Event::never_initialized) != 0 && !uninitialized_) {
    uninitialized_ = {left_others_waiting(event.rank, "MPI_Init"), event.time};
    if (any_initialized_) return Reaction::end_soon;
  }
  return Reaction::none;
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

std::vector<std::string> ExitPolicy::silent_nodes() const {
  std::set<std::string> nodes;
  for (const auto& rank : ranks_) {
    if (!rank.second.status) nodes.insert(rank.second.node);
  }
  return {nodes.begin(), nodes.end()};
}

// The helpers were killed along with their ranks, so srun's status is the best witness.
Outcome ExitPolicy::outcome_of_lost_step(int srun_status) const {
  if (srun_status == slurm::srun_out_of_memory) {
    return {killed_status, "a rank was killed because the step ran out of memory", memory_advice};
  }
  const std::vector<std::string> nodes = silent_nodes();
  if (nodes.empty()) {
    return {exit_status::refused, "srun did not start " + counted(running_, "rank"),
            "its messages are above; mpirun --doctor looks for the cause"};
  }
  return {srun_status != 0 ? srun_status : exit_status::refused,
          "lost " + counted(running_, "rank") + " on " + slurm::compress_hostlist(nodes),
          "the step was killed, a node failed, or the rank helper was killed"};
}

Outcome ExitPolicy::outcome(std::optional<int> srun_status) const {
  if (overruling_) return *overruling_;
  const bool unexplained = !first_failure_ && (running_ > 0 || cut_short_);
  if (interrupt_ != 0 &&
      (unexplained || (first_failure_ &&
                       first_failure_->outcome.status == exit_status::signal_base + interrupt_))) {
    return {exit_status::signal_base + interrupt_,
            "the launch was ended by " + os::describe_signal(interrupt_)};
  }
  if (unexplained && srun_status) return outcome_of_lost_step(*srun_status);
  if (!first_failure_) return {};
  if (first_failure_->outcome.status == killed_status && first_failure_->outcome.advice.empty() &&
      srun_status == slurm::srun_out_of_memory) {
    return {killed_status, first_failure_->outcome.message + ", because the step ran out of memory",
            memory_advice};
  }
  // A rank that lost a peer may fail before the wait for that peer is over.
  return unfinalized_ && unfinalized_->precedes(*first_failure_) ? unfinalized_->outcome
                                                                 : first_failure_->outcome;
}

std::string ExitPolicy::describe_statuses() const {
  std::string text = "exit statuses by rank:";
  for (const auto& rank : ranks_)
    text += " " + (rank.second.status ? std::to_string(*rank.second.status) : "?");
  return text;
}

}  // namespace instep::launch
