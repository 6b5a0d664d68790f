#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "launch/messages.h"
#include "launch/output_reader.h"
#include "launch/pipe_writer.h"
#include "launch/rank_starter.h"
#include "launch/seating.h"
#include "model/orders.h"
#include "model/wireup.h"
#include "os/janitor.h"
#include "os/signals.h"

namespace instep::launch {

// The parent of some ranks: one on the srun route, and all on the native route. It starts them,
// reports what they do, and obeys the launcher. It decides nothing about the launch.
class NodeAgent final : private WireupHost {
 public:
  NodeAgent(os::EventLoop& loop, Orders orders, Environment environment, EventSink sink);
  ~NodeAgent() override;

  // A failure to start is reported as an event.
  void start();
  void obey(const Order& order);
  void hold_output(bool held);

  // True once the ranks and their output have ended, which it then reports. Ask after each turn of
  // the loop.
  bool has_finished();

  // The first status other than 0.
  int status() const { return status_; }

 private:
  struct Rank {
    RankId id;
    const Program* program = nullptr;
    int pid = 0;  // 0: it has ended
    bool initialized = false;
    bool finalized = false;
    bool told_to_end = false;
    std::optional<OutputReader> out;
    std::optional<OutputReader> err;
    std::optional<PipeWriter> input;
  };

  void initialized(RankId rank) override;
  void finalized(RankId rank) override;
  void aborted(RankId rank, int status) override;
  void misbehaved(RankId rank, const std::string& what, const std::string& advice) override;
  int spawn(RankId parent, std::vector<Program> programs) override;

  void start_launched_world();
  void open_wireup(const NodeRanks& own);
  void start_world(const World& world, const NodeRanks& own, const std::vector<Seat>& seats);
  void start_rank(RankId id, const Program& program, const RankStarter& starter,
                  Environment environment, const Seat& seat);
  void reap();
  void note_segments_being_set_up();
  void remove_leftovers(std::size_t worlds) const;
  void signal_ranks(int number);
  void report_failure(RankId rank, const Error& error);
  Event ending(Event::Kind kind, RankId rank, int value, unsigned flags = 0) const;

  os::EventLoop& loop_;
  Orders orders_;
  Environment environment_;
  EventSink sink_;
  os::SignalWatch child_signal_;
  std::string node_;
  std::string launch_id_;
  std::vector<std::string> unfinished_segments_;
  std::optional<os::Janitor> janitor_;
  std::unique_ptr<Wireup> wireup_;
  os::CpuClaims claims_;
  os::Descriptor null_;
  std::deque<World> worlds_;
  std::map<RankId, Rank> ranks_;
  std::map<int, Rank*> running_;
  long long memory_kills_at_start_ = 0;
  int status_ = 0;
  bool output_held_ = false;
  bool told_to_end_ = false;
  bool killing_ = false;
  bool any_initialized_ = false;
  bool awaiting_output_ = false;
  bool finished_ = false;
};

}  // namespace instep::launch
