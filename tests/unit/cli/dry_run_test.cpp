#include <gtest/gtest.h>

#include "model/text.h"
#include "mpirun/cli/cli.h"

namespace instep::cli {
namespace {

std::string as_launch(std::string_view typed) {
  const auto words = split(typed, " ");
  const CommandLine dry = scan("mpirun", {words.begin(), words.end()}, {}, {});
  const std::vector<std::string> arguments = arguments_to_launch(dry);
  EXPECT_EQ(scan("mpirun", arguments, {}, {}).action, Action::launch);
  return quote(arguments);
}

TEST(DryRun, ItsLaunchKeepsEveryOtherWord) {
  EXPECT_EQ(as_launch("-n 2 --dry-run app --dry-run"), "-n 2 app --dry-run");
  EXPECT_EQ(as_launch("-SHOW a : --dry-run=text b"), "a : b");
  EXPECT_EQ(as_launch("--runtime-options=DoNotLaunch,timeout=5 app"),
            "--runtime-options=timeout=5 app");
}

}  // namespace
}  // namespace instep::cli
