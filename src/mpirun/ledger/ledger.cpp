#include "mpirun/ledger/ledger.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <ctime>

#include "channel/codec.h"
#include "mpirun/probe/store.h"
#include "os/files.h"
#include "os/report.h"

// Launches are numbered as they come. One that waits has the fifo N.waits, and touches it every
// second. One that runs has the fifo N.holds, and its claims in N.holds.claims.
namespace instep::probe {
namespace {

constexpr const char* waits = ".waits";
constexpr const char* holds = ".holds";
constexpr const char* claims_suffix = ".claims";

void remove_entry(const std::string& path) {
  unlink((path + claims_suffix).c_str());
  unlink(path.c_str());
}

// It keeps its place for when it goes on, and those behind it pass it meanwhile.
bool is_stopped_waiter(const std::string& path) {
  constexpr time_t longest_silence = 3;
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && time(nullptr) - status.st_mtime > longest_silence;
}

void add_claims_of(const std::string& holder, Claims& claims) {
  try {
    append(claims, channel::decode<Claims>(os::text_of_file(holder + claims_suffix)));
  } catch (const channel::Malformed&) {
    return;  // it is just leaving, or is another release of instep
  }
}

using Clock = std::chrono::steady_clock;

// It counts seconds one by one, so that a suspension adds none.
void note_second_in_queue(const Facts& facts, int seconds) {
  constexpr int silent_seconds = 30;
  if (seconds == facts.request.end.timeout_seconds) {
    throw Error("the launch reached its time limit of " + counted(seconds, "second") +
                    " while it waited for the job's other launches to free CPUs",
                "raise --timeout or MPIEXEC_TIMEOUT, or drop --queue", exit_status::timed_out);
  }
  if (seconds == silent_seconds && !facts.request.quiet) {
    os::print_note("waiting for other launches of job " + facts.job->job_id + " to free CPUs, as " +
                   facts.settings.queue.origin + " asks");
  }
}

}  // namespace

Ledger::Ledger(const Allocation& job, const Environment& environment) {
  const auto store = store_directory();
  if (!store) return;
  const std::string_view cluster = lookup(environment, "SLURM_CLUSTER_NAME").value_or("");
  directory_ = *store + "/" + name_in_store("ledger", job.job_id, cluster);
}

Claims Ledger::lock_and_read() {
  holders_.clear();
  ahead_.clear();
  last_number_ = 0;
  if (directory_.empty()) return {};
  if (!lock_) {
    mkdir(directory_.c_str(), S_IRWXU);
    lock_ = os::Descriptor(open(directory_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  }
  while (lock_ && flock(lock_.get(), LOCK_EX) != 0) {
    if (errno != EINTR) lock_.close();
  }
  if (!lock_) return {};

  Claims claims;
  long long number_ahead = 0;
  for (const std::string& name : os::list_directory(directory_)) {
    const long long number = to_integer(name.substr(0, name.find('.'))).value_or(0);
    last_number_ = std::max(last_number_, number);
    std::string path = directory_ + "/" + name;
    if (name.ends_with(claims_suffix) || (own_ && own_->path == path)) continue;
    if (!watch_liveness_fifo(path)) {
      if (errno == 0) remove_entry(path);
    } else if (name.ends_with(holds)) {
      add_claims_of(path, claims);
      holders_.push_back(std::move(path));
    } else if (number > number_ahead && (!own_ || number < own_->number) &&
               !is_stopped_waiter(path)) {
      number_ahead = number;
      ahead_ = std::move(path);
    }
  }
  return claims;
}

void Ledger::enter(const char* suffix) {
  leave();
  const long long number = ++last_number_;
  std::string path = directory_ + "/" + std::to_string(number) + suffix;
  if (mkfifo(path.c_str(), S_IRUSR | S_IWUSR) != 0) return;
  os::Descriptor fifo(open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (fifo) own_ = {number, std::move(path), std::move(fifo)};
}

void Ledger::leave() {
  if (own_) remove_entry(own_->path);
  own_.reset();
}

void Ledger::hold(const Claims& claims) {
  if (!lock_) lock_and_read();
  if (lock_) enter(holds);
  if (lock_ && own_) {
    const os::Descriptor file(open((own_->path + claims_suffix).c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (!file || !os::write_all(file.get(), channel::encode(claims))) leave();
  }
  unlock();
}

void Ledger::unlock() {
  // A child that has not yet called exec shares the descriptor, so closing it is not enough.
  if (lock_) flock(lock_.get(), LOCK_UN);
  lock_.close();
}

bool Ledger::wait_for_change() {
  if (lock_ && !(own_ && own_->path.ends_with(waits))) enter(waits);
  unlock();
  if (own_) futimens(own_->fifo.get(), nullptr);
  std::vector<os::Descriptor> watched;
  bool sees_all = true;  // there may be more launches than we may have descriptors
  for (const std::string& path : ahead_.empty() ? holders_ : std::vector{ahead_}) {
    os::Descriptor fifo = watch_liveness_fifo(path);
    if (!fifo && (errno == 0 || errno == ENOENT)) return true;
    sees_all &= static_cast<bool>(fifo);
    if (fifo) watched.push_back(std::move(fifo));
  }
  auto polled = map_list(watched, [](auto& fifo) { return pollfd{fifo.get(), POLLIN, 0}; });
  return poll(polled.data(), polled.size(), 1000) > 0 || !sees_all || is_stopped_waiter(ahead_);
}

Plan plan_launch(Facts& facts, std::optional<Ledger>& ledger, bool claims) {
  ledger.reset();
  if (!facts.job) return plan::make_plan(facts);
  ledger.emplace(*facts.job, facts.environment);
  // A launch inside a rank never waits for its parent.
  const bool queues = claims && facts.settings.queue.value && !facts.job->is_nested;
  int seconds = 0;
  for (Clock::time_point last_second = Clock::now();;) {
    facts.claims = ledger->lock_and_read();
    Plan plan = plan::make_plan(facts);
    if (!ledger->is_locked() && plan.spec.layout.size() < plan.spec.slots) {
      plan.warnings.emplace_back(
          "/dev/shm cannot be written, so the job's launches cannot keep off each other's CPUs");
    }
    if (!queues || !(plan.is_crowded || ledger->is_behind_others())) {
      claims ? ledger->hold(plan.claims) : ledger->unlock();
      return plan;
    }
    os::trace("waiting in the job's queue");
    for (bool has_changed = false; !has_changed;) {
      has_changed = ledger->wait_for_change();
      if (Clock::now() - last_second < std::chrono::seconds(1)) continue;
      last_second = Clock::now();
      note_second_in_queue(facts, ++seconds);
    }
  }
}

}  // namespace instep::probe
