#pragma once

#include "agent/binder.h"
#include "agent/input_feed.h"
#include "channel/output_reader.h"

namespace instep::agent {

// The node's ranks as processes: their starts, their streams and their ends, which it tells the
// Agent. A rank is the child of its task's helper on the srun route, and otherwise ours.
class Ranks {
 public:
  struct Start {
    RankId id;
    channel::ExecSpec exec;
    std::vector<Wireup*> wireups;   // none: its MPI calls go unseen
    std::unique_ptr<Wireup> relay;  // the one of those that is the rank's alone
    HelperLink* helper = nullptr;   // its task
  };

  Ranks(NodeContext& context, Agent& agent, Binder& binder);

  // Throws Error, having started nothing.
  void start(Start start);

  // What a task's helper says of its rank.
  void started(RankId id, int pid);
  void not_started(RankId id, const Error& error);
  void ended(RankId id, const Ending& ending, ResourceUse use);
  void helper_lost(RankId id);

  void add_credit(bool is_err, long long bytes) { (is_err ? err_ : out_).add_credit(bytes); }
  void feed_input(std::string_view bytes) { input_.feed(bytes); }
  void launcher_lost();

  // The ranks and all that they have started, outside the branches that begin at `spared`.
  std::vector<int> processes(const std::set<int>& spared) const;
  // The same for one task's rank.
  void signal_rank(RankId id, int number) const;

  std::vector<RunningRank> running() const;

  // Notes which ranks' streams have ended. Call it after each turn of the loop.
  void settle();
  bool has_open_streams() const { return !unsettled_.empty(); }
  void close_streams_when_dry();

 private:
  struct Rank {
    int pid = 0;
    bool has_ended = false;
    os::EventLoop::Clock::time_point start_time;
    CpuSet cpus;
    std::vector<Wireup*> wireups;
    std::unique_ptr<Wireup> relay;
    HelperLink* helper = nullptr;
    os::Descriptor pipes[3];  // our ends, until it has started
    std::optional<channel::OutputReader> out;
    std::optional<channel::OutputReader> err;
  };

  std::vector<os::Descriptor> open_streams(RankId id, Rank& rank, channel::ExecSpec& exec) const;
  void retire(RankId id, Rank& rank);
  void check_helper(RankId id);
  bool helpers_are_parents() const { return ranks_are_tasks(context_.spec.agent_start); }

  NodeContext& context_;
  Agent& agent_;
  Binder& binder_;
  channel::OutputWindow out_;
  channel::OutputWindow err_;
  InputFeed input_{context_};
  std::map<RankId, Rank> ranks_;
  std::set<RankId> unsettled_;                       // ended, with a stream still open
  GroupMemory memory_ = context_.assignment.memory;  // with the kills that are accounted for
};

}  // namespace instep::agent
