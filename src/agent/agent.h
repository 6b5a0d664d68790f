#pragma once

#include <set>

#include "channel/contact_info.h"
#include "channel/messages.h"

namespace instep::agent {

using Send = std::function<void(const channel::Report&)>;

// All that an agent knows before it starts a rank.
struct Assignment {
  channel::ContactInfo contact;
  Environment environment;  // the agent's own
  LaunchSpec spec;
  NodeSpec node;
  GroupMemory memory;             // as it was at the start
  bool is_beside_mpirun = false;  // on its host
};

// A node's part of a launch, as a state machine: what to report of the ranks, when to signal them,
// and when it is over. It makes no system call, and decides nothing about the launch.
class Agent {
 public:
  class Actions {
   public:
    virtual ~Actions() = default;
    virtual void report(const channel::Report& report) = 0;
    virtual void after(std::chrono::milliseconds delay, std::function<void()> callback) = 0;
    // The ranks, and all that they have started.
    virtual void signal_ranks(int number) = 0;
    virtual bool has_processes() = 0;
    // It is on its way out, and its peers may have noticed, but its end cannot be heard yet.
    virtual bool is_exiting(int pid) = 0;
    virtual bool has_open_streams() = 0;
    // Sends what is in the ranks' pipes now, and waits for no more.
    virtual void close_streams_when_dry() = 0;
  };

  Agent(Actions& actions, const Assignment& assignment);

  // A rank is about to start. If `is_watched`, its MPI_Init and MPI_Finalize will be seen.
  void admitted(RankId id, bool is_watched);
  // Returns a signal that the rank has missed, or 0.
  int started(RankId id, int pid);
  void initialized(RankId id);
  void finalized(RankId id);
  void aborted(RankId id, int code);
  void ended(RankId id, const Ending& ending, const ResourceUse& use, bool out_of_memory);
  // An admitted rank of which no end will be heard.
  void gave_up(RankId id, const Error& error);
  void failed(const Error& error);
  // A process that the ranks depend on has gone.
  void lost(const std::string& what, const std::string& advice);

  // A task of the step got a signal. Returns whether its ranks have yet to get it.
  bool signalled(int number, bool by_slurm, std::optional<RankId> task = {});
  // mpirun has passed on a signal of Slurm's, whose twin the step may still get.
  void expect_twin(int number);

  void terminate(const channel::order::Terminate& order);
  void kill();
  void close() { expects_ranks_ = false; }
  void launcher_lost();

  // True once the ranks and their output have ended, which it then reports. Ask after each event.
  bool has_finished();

  bool is_ending() const { return told_to_end_; }
  bool is_cancelled() const { return cancelled_; }
  bool is_killing() const { return killing_; }
  int running() const { return running_; }
  bool has_unfinalized_ranks() const;

  // How a rank's task ends, or without a rank the agent's. One that we ended takes after the first
  // to fail, since Slurm records the highest status.
  Ending ending_of(std::optional<RankId> id) const;

 private:
  struct Rank {
    int pid = 0;
    bool is_watched = false;
    bool initialized = false;
    bool finalized = false;
    bool told_to_end = false;
    std::optional<Ending> ending;
  };

  void record(Rank& rank, const Ending& ending);
  bool has_swept();
  void warn_of_open_output();

  Actions& actions_;
  const Assignment& assignment_;
  std::map<RankId, Rank> ranks_;
  std::size_t tasks_;  // 0 on the native route, where an order says when no more ranks come
  bool expects_ranks_ = true;
  std::map<int, std::set<std::optional<RankId>>> twins_;  // by signal: the tasks that have had it
  int running_ = 0;
  std::optional<Ending> first_failure_;
  std::optional<Ending> cause_;
  int ending_signal_ = 0;
  bool any_initialized_ = false;
  bool cancelled_ = false;
  bool told_to_end_ = false;
  bool killing_ = false;
  bool polling_ = false;
  bool swept_ = false;
  bool awaiting_output_ = false;
  bool finished_ = false;
};

}  // namespace instep::agent
