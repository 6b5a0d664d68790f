#include "os/subprocess.h"

#include <gmock/gmock.h>
#include <unistd.h>

namespace instep::os {
namespace {

constexpr std::chrono::seconds patience(20);
const Environment with_path{{"PATH", "/usr/bin:/bin"}};

TEST(Subprocess, IsOurChildAndGivesLinesAndThenTheStatus) {
  EventLoop loop;
  Children children(loop);
  std::vector<std::string> heard;
  const Subprocess process(loop, children, {{"sh", "-c", "echo $PPID; cat; exit 3"}}, with_path,
                           {.input = "a\nb"},
                           {[&](bool, std::string_view line) { heard.emplace_back(line); },
                            [&](int status) { heard.push_back(std::to_string(status)); }});
  ASSERT_TRUE(run_until(loop, patience, [&] { return process.pid() == 0; }));
  EXPECT_THAT(heard, testing::ElementsAre(std::to_string(getpid()) + "\n", "a\n", "b", "3"));
}

TEST(Query, SeveralMayRunAtOnce) {
  Query quick({"sh", "-c", "echo out; echo err >&2"}, with_path);
  Query slow({"sh", "-c", "sleep 0.05; exit 1"}, with_path);
  ASSERT_TRUE(slow.wait(patience));
  ASSERT_TRUE(quick.wait(patience));
  EXPECT_FALSE(slow.succeeded());
  EXPECT_TRUE(quick.succeeded());
  EXPECT_EQ(quick.text(), "err\nout\n");
}

TEST(Query, GivesUpAndNamesAMissingProgram) {
  EXPECT_FALSE(Query({"sleep", "60"}, with_path).wait(std::chrono::milliseconds(1)));
  EXPECT_THROW(Query({"no-such-program"}, with_path), Error);
}

}  // namespace
}  // namespace instep::os
