#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "os/own_process.h"
#include "os/process.h"
#include "rank/rank.h"

namespace instep::rank {
namespace {

channel::ExecSpec shell(const std::string& script) {
  return {.path = "/bin/sh",
          .argv = {"sh", "-c", script},
          .directory = "/",
          .targets = {1},
          .node = "n1"};
}

std::string output_of(const channel::ExecSpec& exec) {
  os::Link out = os::pipe_from_child();
  std::vector<os::Descriptor> streams;
  streams.push_back(std::move(out.theirs));
  os::wait_for(start_rank(exec, streams));
  char buffer[4096];
  return {buffer, os::read_some(out.ours.get(), buffer).value_or(0)};
}

TEST(StartRank, GivesItTheCallersStateAndItsCpus) {
  channel::ExecSpec exec =
      shell("pwd; umask; ulimit -n; nice; grep Cpus_allowed_list /proc/self/status");
  exec.state = {{{RLIMIT_NOFILE, 77}}, 19, 027};
  exec.cpus = {os::allowed_cpus().back()};
  EXPECT_EQ(output_of(exec),
            "/\n0027\n77\n19\nCpus_allowed_list:\t" + std::to_string(exec.cpus[0]) + "\n");
}

TEST(StartRank, StopsAtTheNodesHardLimit) {
  channel::ExecSpec exec = shell("test $(ulimit -Sn) = $(ulimit -Hn) && echo equal");
  exec.state.limits = {{RLIMIT_NOFILE, RLIM_INFINITY}};
  EXPECT_EQ(output_of(exec), "equal\n");
}

TEST(StartRank, GivesAScriptWithNoInterpreterLineToTheShell) {
  channel::ExecSpec exec = shell("");
  exec.path = testing::TempDir() + "bare-" + std::to_string(getpid());
  exec.argv = {"bare", "word"};
  const auto save = [&](const std::string& text) {
    std::ofstream(exec.path) << text;
    chmod(exec.path.c_str(), 0755);
  };
  save("echo got $1\n");
  EXPECT_EQ(output_of(exec), "got word\n");
  save("#!/no/such/shell\n");
  try {
    output_of(exec);
    ADD_FAILURE();
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), exit_status::cannot_run);
    EXPECT_EQ(error.advice(), "its interpreter is missing: #!/no/such/shell");
  }
  unlink(exec.path.c_str());
}

TEST(StartRank, FailsOnWhatTheNodeLacks) {
  channel::ExecSpec exec = shell("true");
  exec.cpus = {65000};
  EXPECT_THROW(output_of(exec), Error);
  exec.cpus = {};
  exec.memory = {MemoryPolicy::Kind::bind, {1000}};
  EXPECT_THROW(output_of(exec), Error);
}

}  // namespace
}  // namespace instep::rank
