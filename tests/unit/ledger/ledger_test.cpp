#include "mpirun/ledger/ledger.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <future>
#include <set>

#include "mpirun/probe/store.h"

namespace instep::probe {
namespace {

namespace fs = std::filesystem;
using testing::IsEmpty;

const Claims first_cpu = {{"n1", 1, 1, {0}}};
const Claims second_cpu = {{"n1", 1, 1, {1}}};

bool sees_change(Ledger& ledger) {
  for (int seconds = 0; seconds < 20; ++seconds) {
    if (ledger.wait_for_change()) return true;
  }
  return false;
}

// Its job has a number that no Slurm gives out.
class Ledgers : public testing::Test {
 protected:
  ~Ledgers() override { fs::remove_all(directory); }

  Claims read() const { return Ledger(job, {}).lock_and_read(); }

  const Allocation job{"test" + std::to_string(getpid())};
  const fs::path directory =
      fs::path(store_directory().value()) / name_in_store("ledger", job.job_id, "");
};

TEST_F(Ledgers, AClaimIsSeenByOthersWhileItsLedgerLives) {
  {
    Ledger ledger(job, {});
    EXPECT_THAT(ledger.lock_and_read(), IsEmpty());
    ledger.hold(first_cpu);
    EXPECT_EQ(read(), first_cpu);
    EXPECT_THAT(ledger.lock_and_read(), IsEmpty());
    ledger.hold(second_cpu);
    EXPECT_EQ(read(), second_cpu);
  }
  EXPECT_TRUE(fs::is_empty(directory));
}

TEST_F(Ledgers, AClaimEndsWithAKilledHolderAndWakesTheQueue) {
  const pid_t holder = fork();
  if (holder == 0) {
    Ledger ledger(job, {});
    ledger.hold(first_cpu);
    raise(SIGSTOP);
    _exit(0);
  }
  waitpid(holder, nullptr, WUNTRACED);
  Ledger waiter(job, {});
  EXPECT_EQ(waiter.lock_and_read(), first_cpu);
  auto woken = std::async(std::launch::async, [&] { return sees_change(waiter); });
  EXPECT_EQ(read(), first_cpu);  // which returns once the waiter has unlocked
  kill(holder, SIGKILL);
  waitpid(holder, nullptr, 0);
  EXPECT_TRUE(woken.get());
  EXPECT_THAT(waiter.lock_and_read(), IsEmpty());
}

TEST_F(Ledgers, TheQueueIsServedInOrder) {
  Ledger holder(job, {});
  holder.hold(first_cpu);
  Ledger early(job, {});
  Ledger late(job, {});
  const auto is_behind = [](Ledger& ledger) {
    ledger.lock_and_read();
    EXPECT_FALSE(ledger.wait_for_change());
    return ledger.is_behind_others();
  };
  EXPECT_FALSE(is_behind(early));
  EXPECT_TRUE(is_behind(late));
  EXPECT_FALSE(is_behind(early));
  late.lock_and_read();
  auto woken = std::async(std::launch::async, [&] { return sees_change(late); });
  early.hold(second_cpu);
  EXPECT_TRUE(woken.get());
  EXPECT_FALSE(is_behind(late));
}

TEST_F(Ledgers, LaunchesAtOnceEachSeeAllBeforeThem) {
  constexpr int launches = 16;
  std::vector<std::unique_ptr<Ledger>> ledgers;
  std::vector<std::future<void>> done;
  for (int i = 0; i < launches; ++i) {
    Ledger* ledger = ledgers.emplace_back(std::make_unique<Ledger>(job, Environment{})).get();
    done.push_back(std::async(std::launch::async, [ledger] {
      ledger->hold({{"n1", 1, 1, {static_cast<int>(ledger->lock_and_read().size())}}});
    }));
  }
  done.clear();
  std::set<int> cpus;
  for (const NodeClaim& claim : read()) cpus.insert(claim.cpus.at(0));
  EXPECT_EQ(std::ssize(cpus), launches);
}

TEST_F(Ledgers, OneThatCannotBeMadeIsEmpty) {
  write_to_store(directory.filename(), "a file in its place");
  Ledger ledger(job, {});
  ledger.hold(first_cpu);
  EXPECT_THAT(read(), IsEmpty());
}

TEST_F(Ledgers, AnOldOneIsRemovedOnlyOnceNothingIsHeld) {
  const auto survives = [&] {
    fs::last_write_time(directory, fs::file_time_type::clock::now() - std::chrono::hours(25));
    const std::string name = name_in_store("job", job.job_id, "");
    write_to_store(name, "text");
    EXPECT_EQ(read_from_store(name), "text");
    remove_from_store(name);
    return fs::exists(directory);
  };
  std::optional<Ledger> ledger(std::in_place, job, Environment{});
  ledger->hold(first_cpu);
  EXPECT_TRUE(survives());
  ledger.reset();
  EXPECT_FALSE(survives());
}

}  // namespace
}  // namespace instep::probe
