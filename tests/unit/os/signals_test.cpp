#include "os/signals.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace instep::os {
namespace {

bool stops(bool is_overtaken) {
  const pid_t child = fork();
  if (child == 0) {
    block_all_signals();
    if (is_overtaken) raise(SIGCONT);
    stop_unless_continued();
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, WUNTRACED);
  if (!WIFSTOPPED(status)) return false;
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  return true;
}

TEST(Signals, AStopThatSigcontHasOvertakenIsLeftOut) {
  EXPECT_TRUE(stops(false));
  EXPECT_FALSE(stops(true));
}

TEST(Signals, EachContinuationIsTakenOnce) {
  take_continuation();
  raise(SIGCONT);
  EXPECT_TRUE(take_continuation());
  EXPECT_FALSE(take_continuation());
}

}  // namespace
}  // namespace instep::os
