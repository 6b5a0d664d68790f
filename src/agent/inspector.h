#pragma once

#include "agent/node_context.h"
#include "os/subprocess.h"

namespace instep::agent {

// Finds out where a node's ranks are. instep-unwind does the slow part, so
// that a file that hangs or crashes libdw does not take the launch with it.
class Inspector {
 public:
  struct Unwound {
    std::string bytes;
    std::string trouble;
  };
  using Reply = std::function<void(const StackReport&)>;

  explicit Inspector(NodeContext& context) : context_(context) {}

  // Replies once, and in bounded time. Questions that overlap share their looks, and the shortest
  // watch holds.
  void ask(const StackQuery& query, Reply reply);
  void hear(RankId id, ProcessSnapshot snapshot);

  // Calls `done` once, and in bounded time.
  void run_unwinder(const UnwindRequest& request, std::chrono::seconds patience,
                    const std::function<void(const Unwound&)>& done);

  std::set<int> processes() const;

 private:
  void look();
  void on_looked();
  void unwind_snapshots();

  NodeContext& context_;
  std::vector<Reply> replies_;
  std::map<RankId, std::vector<ProcessSnapshot>> snapshots_;
  std::vector<std::chrono::milliseconds> pauses_;  // before each look that is yet to come
  bool is_pausing_ = false;
  std::set<RankId> awaited_;
  int looks_ = 0;
  int runs_ = 0;
  std::map<int, os::Subprocess> unwinders_;  // by run
};

}  // namespace instep::agent
