#pragma once

#include <boost/core/noncopyable.hpp>

#include "mpirun/plan/plan.h"
#include "os/descriptor.h"

namespace instep::probe {

// What the launches of one job that were called on this host hold of it. Where the user's directory
// in /dev/shm cannot be used, it is always empty.
class Ledger : boost::noncopyable {
 public:
  explicit Ledger(const Allocation& job, const Environment& environment);
  ~Ledger() { leave(); }

  // The claims of the other launches. None can add to them until we unlock.
  Claims lock_and_read();

  // Whether that reading could be made.
  bool is_locked() const { return static_cast<bool>(lock_); }

  // Whether, at that reading, a launch that came before us was waiting for CPUs. A launch that
  // queues waits behind it even if there is room, so that small ones cannot starve a large one.
  bool is_behind_others() const { return !ahead_.empty(); }

  // Writes our claims in place of any earlier ones, and unlocks. They last until the Ledger is
  // destroyed or this process ends, however it ends.
  void hold(const Claims& claims);

  void unlock();

  // Takes a place in the queue, unlocks, and waits a second at most for the launch ahead to leave
  // the queue or, at its head, for a claim to end. True if it is worth reading again.
  bool wait_for_change();

 private:
  // Our fifo in the ledger's directory.
  struct Entry {
    long long number = 0;
    std::string path;
    os::Descriptor fifo;
  };

  void enter(const char* suffix);
  void leave();

  std::string directory_;
  os::Descriptor lock_;
  std::optional<Entry> own_;
  // As last read.
  long long last_number_ = 0;
  std::vector<std::string> holders_;
  std::string ahead_;
};

// Plans a launch beside the job's others. If `claims`, it enters the launch in the ledger, after
// waiting for CPUs where the user has asked to queue.
Plan plan_launch(Facts& facts, std::optional<Ledger>& ledger, bool claims);

}  // namespace instep::probe
