#include "agent/agent.h"

namespace instep::agent {

namespace report = channel::report;
using std::chrono::milliseconds;
using std::chrono::seconds;

Agent::Agent(Actions& actions, const Assignment& assignment)
    : actions_(actions),
      assignment_(assignment),
      tasks_(ranks_are_tasks(assignment.spec.agent_start)
                 ? assignment.spec.layout.ranks_on(assignment.node.index).size()
                 : 0) {}

void Agent::admitted(RankId id, bool is_watched) {
  ranks_[id] = {.is_watched = is_watched};
  ++running_;
  if (ranks_.size() == tasks_) expects_ranks_ = false;
}

int Agent::started(RankId id, int pid) {
  ranks_[id].pid = pid;
  const bool is_in_step = id.world == 0 && has_step(assignment_.spec.agent_start);
  const int step = to_int(value_of(assignment_.environment, "SLURM_STEP_ID"), -1);
  actions_.report(report::Started{id, pid, is_in_step ? step : -1});
  return killing_ ? SIGKILL : ending_signal_;
}

void Agent::initialized(RankId id) {
  ranks_[id].initialized = true;
  ranks_[id].finalized = false;
  if (!std::exchange(any_initialized_, true)) actions_.report(report::Initialized{});
}

void Agent::finalized(RankId id) { ranks_[id].finalized = true; }

void Agent::aborted(RankId id, int code) {
  actions_.report(report::Aborted{id, code, ranks_[id].told_to_end});
}

void Agent::record(Rank& rank, const Ending& ending) {
  --running_;
  rank.ending = ending;
  if (!first_failure_ && ending.status() != 0) first_failure_ = ending;
}

void Agent::ended(RankId id, const Ending& ending, const ResourceUse& use, bool out_of_memory) {
  Rank& rank = ranks_[id];
  record(rank, ending);
  actions_.report(report::Ended{id, rank.pid, ending, rank.told_to_end,
                                rank.is_watched && !rank.initialized,
                                rank.initialized && !rank.finalized, out_of_memory, use});
}

void Agent::gave_up(RankId id, const Error& error) {
  record(ranks_[id], {error.status()});
  failed(error);
}

void Agent::failed(const Error& error) {
  if (!first_failure_) first_failure_ = {error.status()};
  actions_.report(report::Failed{error.status(), error.what(), error.advice(), told_to_end_});
}

void Agent::lost(const std::string& what, const std::string& advice) {
  actions_.report(
      report::Failed{exit_status::signal_base + SIGKILL, what, advice, told_to_end_, true});
}

bool Agent::signalled(int number, bool by_slurm, std::optional<RankId> task) {
  cancelled_ |= number == SIGTERM;
  if (!by_slurm) return true;
  const bool is_twin = twins_.contains(number) && twins_[number].insert(task).second;
  // Slurm signals all of a node's tasks together, and one report stands for them.
  const auto first =
      std::ranges::find_if(ranks_, [](const auto& rank) { return !rank.second.ending; });
  if (!is_twin && (!task || first == ranks_.end() || first->first == task))
    actions_.report(report::Signalled{number});
  return !is_twin && !assignment_.spec.slurm_signals_every_process;
}

void Agent::expect_twin(int number) {
  twins_[number].clear();
  actions_.after(channel::slurm_signal_spread, [this, number] { twins_.erase(number); });
}

void Agent::terminate(const channel::order::Terminate& order) {
  if (std::exchange(told_to_end_, true)) return;
  cause_ = order.cause;
  ending_signal_ = order.signal;
  expects_ranks_ = false;
  for (auto& [id, rank] : ranks_) {
    rank.told_to_end = !rank.ending && (rank.pid == 0 || !actions_.is_exiting(rank.pid));
  }
  if (killing_) return;
  if (order.signal != 0) actions_.signal_ranks(order.signal);
  actions_.signal_ranks(SIGCONT);
}

void Agent::kill() {
  killing_ = true;
  terminate({});
  actions_.signal_ranks(SIGKILL);
}

// When a job is cancelled the launcher may die a moment before Slurm's SIGTERM arrives here, and
// then the ranks still get their time to act on it.
void Agent::launcher_lost() {
  if (tasks_ == 0) expects_ranks_ = false;
  actions_.after(milliseconds(assignment_.spec.in_job ? 500 : 0), [this] {
    if (cancelled_ && assignment_.spec.awaits_checkpoints) return;
    actions_.after(seconds(cancelled_ ? assignment_.spec.grace_seconds : 0), [this] { kill(); });
  });
}

// What a wrapper left behind may still be writing its checkpoint, and is no child of ours.
bool Agent::has_swept() {
  if (swept_) return true;
  if (!killing_ && actions_.has_processes()) {
    if (!std::exchange(polling_, true))
      actions_.after(milliseconds(50), [this] { polling_ = false; });
    return false;
  }
  actions_.signal_ranks(SIGKILL);
  actions_.close_streams_when_dry();
  return swept_ = true;
}

void Agent::warn_of_open_output() {
  if (std::exchange(awaiting_output_, true)) return;
  actions_.after(seconds(5), [this] {
    awaiting_output_ = false;
    if (running_ > 0 || told_to_end_ || !actions_.has_open_streams() || !actions_.has_processes())
      return;
    actions_.report(report::Warning{
        "open output", "waiting for a process that a rank on " + assignment_.node.name +
                           " left behind, which holds its output open"});
  });
}

bool Agent::has_finished() {
  if (finished_ || running_ > 0 || (told_to_end_ && !has_swept())) return finished_;
  if (actions_.has_open_streams()) {
    warn_of_open_output();
    return false;
  }
  if (expects_ranks_) return false;
  actions_.report(report::Finished{});
  return finished_ = true;
}

bool Agent::has_unfinalized_ranks() const {
  return std::ranges::any_of(
      ranks_, [](const auto& rank) { return rank.second.initialized && !rank.second.finalized; });
}

Ending Agent::ending_of(std::optional<RankId> id) const {
  const auto rank = id ? ranks_.find(*id) : ranks_.end();
  if (rank == ranks_.end()) return cause_.value_or(first_failure_.value_or(Ending{}));
  const Ending own = rank->second.ending.value_or(Ending{});
  return rank->second.told_to_end ? cause_.value_or(own) : own;
}

}  // namespace instep::agent
