#pragma once

#include <functional>
#include <map>
#include <set>

#include "agent/assignment.h"
#include "agent/helper_server.h"
#include "channel/messages.h"
#include "model/snapshot.h"
#include "os/subprocess.h"

namespace instep::agent {

// Finds out where a node's ranks are, and where one crashed. instep-unwind does the slow part, so
// that a file that hangs or crashes libdw does not take the launch with it.
class Inspector {
 public:
  struct Subject {
    RankId id;
    int pid = 0;
    HelperLink* parent = nullptr;  // none: it is our child
  };
  using Reply = std::function<void(const StackReport&)>;

  Inspector(os::EventLoop& loop, os::Children& children, const Assignment& assignment)
      : loop_(loop), children_(children), assignment_(assignment) {}

  // Replies once, and in bounded time. Questions that overlap share one look.
  void ask(const StackQuery& query, const std::vector<Subject>& subjects, Reply reply);
  void hear(RankId id, ProcessSnapshot snapshot);

  // Only the node's first core is examined.
  void examine_core(const channel::report::Ended& ended,
                    std::function<void(const CoreReport&)> reply);
  bool is_examining_core() const { return is_examining_core_; }

  std::set<int> processes() const;

 private:
  struct Unwound {
    std::string bytes;
    std::string trouble;
  };

  void look_at(const std::vector<Subject>& subjects);
  void unwind_snapshots();
  void run_unwinder(const UnwindRequest& request, std::chrono::seconds patience,
                    const std::function<void(const Unwound&)>& done);

  os::EventLoop& loop_;
  os::Children& children_;
  const Assignment& assignment_;
  std::vector<Reply> replies_;
  std::map<RankId, ProcessSnapshot> snapshots_;
  std::set<RankId> awaited_;
  int looks_ = 0;
  int runs_ = 0;
  std::map<int, os::Subprocess> unwinders_;  // by run
  bool has_seen_core_ = false;
  bool is_examining_core_ = false;
};

}  // namespace instep::agent
