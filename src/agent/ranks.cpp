#include "agent/ranks.h"

#include <fcntl.h>
#include <unistd.h>

#include <climits>

#include "diagnose/causes/node_state.h"
#include "model/family_traits.h"
#include "os/streams.h"
#include "rank/rank.h"

namespace instep::agent {
namespace {

constexpr int pmi_descriptor = 3;

// When files in /dev/shm fill a cgroup, we may be its largest process. The ranks count as this much
// larger, in thousandths of the limit, so that the kernel leaves us to say what happened.
int oom_score_under(long long limit_bytes) {
  constexpr long long head_start = 32 << 20;
  return limit_bytes == 0 ? 0
                          : static_cast<int>(std::min(1 + 1000 * head_start / limit_bytes, 1000LL));
}

}  // namespace

Ranks::Ranks(NodeContext& context, Agent& agent, Binder& binder)
    : context_(context),
      agent_(agent),
      binder_(binder),
      out_(context.node.output_window, context.send, [this](RankId id) { check_helper(id); }),
      err_(context.node.output_window, context.send) {
  out_.hand_over_busy_pipes(context.assignment.is_beside_mpirun);
}

void Ranks::launcher_lost() {
  out_.hand_over_busy_pipes(false);
  for (const bool is_err : {false, true}) add_credit(is_err, LLONG_MAX / 2);
  input_.feed({});
}

std::vector<os::Descriptor> Ranks::open_streams(RankId id, Rank& rank,
                                                channel::ExecSpec& exec) const {
  const LaunchSpec& spec = context_.spec;
  std::vector<os::Descriptor> theirs;
  const auto give = [&](int target, os::Link link) {
    if (target < pmi_descriptor) rank.pipes[target] = std::move(link.ours);
    exec.targets.push_back(target);
    theirs.push_back(std::move(link.theirs));
  };
  if (!spec.slurm_takes_input) {
    const bool reads = id.world == 0 && contains(spec.input_ranks, id.rank);
    give(STDIN_FILENO, reads ? os::pipe_to_child() : os::Link{{}, os::open_null()});
  }
  if (!spec.slurm_takes_out) {
    give(STDOUT_FILENO,
         is_open_mpi(spec.family) ? os::terminal_from_child() : os::pipe_from_child());
  }
  if (!spec.slurm_takes_err && spec.merge_err_into_out) {
    give(STDERR_FILENO, {{}, os::Descriptor(fcntl(theirs.back().get(), F_DUPFD_CLOEXEC, 0))});
  } else if (!spec.slurm_takes_err) {
    give(STDERR_FILENO, os::pipe_from_child());
  }
  for (Wireup* wireup : rank.wireups) {
    Wireup::Attachment attachment = wireup->attach(id);
    for (auto& [name, value] : attachment.variables) exec.environment[name] = std::move(value);
    if (attachment.descriptor < 0) continue;
    give(pmi_descriptor, {{}, os::Descriptor(attachment.descriptor)});
    exec.environment["PMI_FD"] = std::to_string(pmi_descriptor);
  }
  return theirs;
}

void Ranks::start(Start start) {
  const RankId id = start.id;
  if (ranks_.contains(id)) throw Error("rank " + std::to_string(id.rank) + " was started twice");
  Rank& rank = ranks_[id];
  rank.cpus = start.exec.cpus;
  rank.wireups = std::move(start.wireups);
  rank.relay = std::move(start.relay);
  rank.helper = start.helper;
  if (os::is_tracing())
    os::trace("starts rank " + std::to_string(id.rank) + ": " + quote(start.exec.argv));
  start.exec.starts_stopped = context_.spec.ranks_start_stopped && id.world == 0;
  start.exec.is_traced = context_.spec.traces_crashes;
  start.exec.oom_score = oom_score_under(memory_.limit_bytes);
  rank.start_time = os::EventLoop::Clock::now();
  try {
    std::vector<os::Descriptor> streams = open_streams(id, rank, start.exec);
    if (helpers_are_parents()) {
      rank.helper->connection->enclose(std::move(streams));
      rank.helper->connection->send(channel::ToHelper(std::move(start.exec)));
    } else {
      rank.pid = rank::start_rank(start.exec, streams);
    }
  } catch (const Error&) {
    for (Wireup* wireup : rank.wireups) wireup->detach(id);
    ranks_.erase(id);
    throw;
  }
  if (rank.helper != nullptr) rank.helper->rank = id;
  agent_.admitted(id, !rank.wireups.empty());
  if (helpers_are_parents()) return;
  context_.children.watch(
      rank.pid, [this, id](const os::Reaped& child) { ended(id, child.ending, child.use); });
  started(id, rank.pid);
}

void Ranks::started(RankId id, int pid) {
  Rank& rank = ranks_.at(id);
  rank.pid = pid;
  if (const int missed = agent_.started(id, pid)) signal_rank(id, missed);
  if (os::Descriptor& pipe = rank.pipes[STDIN_FILENO]) input_.add_reader(id, std::move(pipe));
  if (os::Descriptor& pipe = rank.pipes[STDOUT_FILENO]) {
    rank.out.emplace(context_.loop, out_, std::move(pipe), channel::report::Output{id, pid, false});
  }
  if (os::Descriptor& pipe = rank.pipes[STDERR_FILENO]) {
    rank.err.emplace(context_.loop, err_, std::move(pipe), channel::report::Output{id, pid, true});
  }
}

// A rank's output ends with it, and then its helper should report.
void Ranks::check_helper(RankId id) {
  const HelperLink* helper = ranks_.at(id).helper;
  if (helper == nullptr) return;
  os::if_left_stopped(context_.loop, helper->pid, [this, id, pid = helper->pid] {
    context_.send(channel::report::Warning{
        "", os::stop_warning("the helper of rank " + std::to_string(id.rank), pid,
                             context_.node.name)});
  });
}

void Ranks::retire(RankId id, Rank& rank) {
  rank.has_ended = true;
  for (Wireup* wireup : rank.wireups) wireup->detach(id);
  input_.remove_reader(id);
  binder_.vacate(rank.cpus);
  unsettled_.insert(id);
}

void Ranks::not_started(RankId id, const Error& error) {
  retire(id, ranks_.at(id));
  agent_.gave_up(id, error);
}

void Ranks::ended(RankId id, const Ending& ending, ResourceUse use) {
  Rank& rank = ranks_.at(id);
  retire(id, rank);
  use.wall_microseconds =
      (os::EventLoop::Clock::now() - rank.start_time) / std::chrono::microseconds(1);
  const bool out_of_memory = ending.signal == SIGKILL && !agent_.is_killing() &&
                             diagnose::memory_of_group().kills > memory_.kills;
  memory_.kills += out_of_memory ? 1 : 0;
  agent_.ended(id, ending, use, out_of_memory);
}

void Ranks::helper_lost(RankId id) {
  if (ranks_.at(id).has_ended) return;
  const std::string lost = "lost rank " + std::to_string(id.rank) + " on " + context_.node.name;
  if (diagnose::memory_of_group().kills == memory_.kills) {
    agent_.lost(lost + ": its helper, instep-rank, was killed", "");
  }
  // A helper's child has died with it.
  ended(id, {0, SIGKILL}, {});
}

std::vector<int> Ranks::processes(const std::set<int>& spared) const {
  std::vector<int> found = os::descendants_of(getpid(), spared);
  for (const auto& [id, rank] : ranks_) {
    if (rank.pid != 0 && !rank.has_ended) found.push_back(rank.pid);
    if (rank.pid == 0 || !helpers_are_parents() || !rank.helper->connection->is_open()) continue;
    append(found, os::descendants_of(rank.helper->pid, {getpid()}));
  }
  sort_unique(found);
  return found;
}

void Ranks::signal_rank(RankId id, int number) const {
  const Rank& rank = ranks_.at(id);
  if (rank.pid == 0 || (!helpers_are_parents() && rank.has_ended)) return;
  const int top = helpers_are_parents() ? rank.helper->pid : rank.pid;
  for (const int pid : os::descendants_of(top, {getpid()})) kill(pid, number);
  if (top == rank.pid) kill(top, number);
}

std::vector<RunningRank> Ranks::running() const {
  std::vector<RunningRank> ranks;
  for (const auto& [id, rank] : ranks_) {
    if (rank.pid != 0 && !rank.has_ended)
      ranks.push_back({id, rank.pid, helpers_are_parents() ? rank.helper : nullptr});
  }
  return ranks;
}

void Ranks::settle() {
  std::erase_if(unsettled_, [this](RankId id) {
    const Rank& rank = ranks_.at(id);
    return !(rank.out && rank.out->is_open()) && !(rank.err && rank.err->is_open());
  });
}

void Ranks::close_streams_when_dry() {
  for (auto& [id, rank] : ranks_) {
    if (rank.out) rank.out->close_when_dry();
    if (rank.err) rank.err->close_when_dry();
  }
  settle();
}

}  // namespace instep::agent
