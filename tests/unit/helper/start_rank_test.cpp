#include "helper/start_rank.h"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include "os/own_process.h"
#include "os/process.h"

namespace instep::helper {
namespace {

channel::Recipe shell(const std::string& script) {
  return {.path = "/bin/sh",
          .argv = {"sh", "-c", script},
          .directory = "/",
          .targets = {1},
          .node = "n1"};
}

std::string output_of(const channel::Recipe& recipe) {
  os::Link out = os::pipe_from_child();
  std::vector<os::Descriptor> streams;
  streams.push_back(std::move(out.theirs));
  os::wait_for(start_rank(recipe, streams));
  char buffer[4096];
  return {buffer, os::read_some(out.ours.get(), buffer).value_or(0)};
}

TEST(StartRank, GivesItTheCallersStateAndItsCpus) {
  channel::Recipe recipe =
      shell("pwd; umask; ulimit -n; nice; grep Cpus_allowed_list /proc/self/status");
  recipe.state = {{{RLIMIT_NOFILE, 77}}, 19, 027};
  recipe.cpus = {os::allowed_cpus().back()};
  EXPECT_EQ(output_of(recipe),
            "/\n0027\n77\n19\nCpus_allowed_list:\t" + std::to_string(recipe.cpus[0]) + "\n");
}

TEST(StartRank, StopsAtTheNodesHardLimit) {
  channel::Recipe recipe = shell("test $(ulimit -Sn) = $(ulimit -Hn) && echo equal");
  recipe.state.limits = {{RLIMIT_NOFILE, RLIM_INFINITY}};
  EXPECT_EQ(output_of(recipe), "equal\n");
}

TEST(StartRank, FailsOnWhatTheNodeLacks) {
  channel::Recipe recipe = shell("true");
  recipe.cpus = {65000};
  EXPECT_THROW(output_of(recipe), Error);
  recipe.cpus = {};
  recipe.memory = {MemoryPolicy::Kind::bind, {1000}};
  EXPECT_THROW(output_of(recipe), Error);
}

}  // namespace
}  // namespace instep::helper
