#include "diagnose/stacks/unwind/reports.h"

#include <gmock/gmock.h>
#include <poll.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "diagnose/stacks/capture/stack_snapshot.h"
#include "diagnose/stacks/unwind/python_frames.h"
#include "os/files.h"
#include "os/process.h"

namespace instep::unwind {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class Specimen {
 public:
  explicit Specimen(const std::vector<std::string>& argv)
      : pid(os::start_process(
            {argv[0], argv, &environment_, {input_.theirs.get(), output_.theirs.get()}})) {
    EXPECT_EQ(next_letter(), 'r');
  }
  ~Specimen() {
    input_.ours.close();
    if (pid != 0 && kill(pid, SIGKILL) == 0) waitpid(pid, nullptr, 0);
  }

  void await_state(char state) const {
    while (stacks::find_working_process(pid).state != state) std::this_thread::sleep_for(1ms);
  }

  bool still_runs() { return os::write_all(input_.ours.get(), "e") && next_letter() == 'e'; }

  int finish() {
    input_.ours.close();
    int status = 0;
    waitpid(std::exchange(pid, 0), &status, 0);
    return WEXITSTATUS(status);
  }

  StackGroup look(std::chrono::milliseconds patience = 30s) const {
    const RankSnapshot rank{0, 5, stacks::take_snapshots({pid}, false, patience).at(0)};
    return merge_snapshots({rank}, "n1", {}).groups.at(0);
  }

 private:
  char next_letter() const {
    pollfd ready{output_.ours.get(), POLLIN, 0};
    char letter = 0;
    return poll(&ready, 1, 30'000) == 1 && read(ready.fd, &letter, 1) == 1 ? letter : '?';
  }

  Environment environment_;
  os::Link input_ = os::pipe_to_child();
  os::Link output_ = os::pipe_from_child();

 public:
  int pid;
};

std::vector<std::string> functions_of(const StackGroup& group) {
  std::vector<std::string> names;
  for (const Frame& frame : group.frames) names.push_back(frame.function);
  return names;
}

const auto is_reading = ElementsAre("main", "mesh::Grid::load", HasSubstr("echo_input"), "read");

TEST(Stacks, HaveFunctionsLinesAndInlinedCallsAndLeaveTheProcessRunning) {
  Specimen specimen({SPECIMEN, "read"});
  specimen.await_state('S');
  const StackGroup group = specimen.look();
  ASSERT_THAT(functions_of(group), is_reading);
  const std::string source = os::read_file(group.frames[1].file).value_or("");
  const auto call = static_cast<long>(source.find("    echo_input();"));
  ASSERT_GT(call, 0);
  EXPECT_EQ(group.frames[1].line, 1 + std::count(source.begin(), source.begin() + call, '\n'));
  EXPECT_THAT(group.examples, ElementsAre(RankProcess{0, 5, "n1", specimen.pid, "sleeping"}));
  EXPECT_TRUE(specimen.still_runs());
  EXPECT_EQ(specimen.finish(), 7);
}

TEST(Stacks, AreThoseOfTheProgramBehindAWrapper) {
  Specimen specimen({"/bin/sh", "-c", "\"$0\" read; exit", SPECIMEN});
  specimen.await_state('S');
  const StackGroup group = specimen.look();
  EXPECT_THAT(functions_of(group), is_reading);
  EXPECT_NE(group.examples.at(0).pid, specimen.pid);
}

TEST(Stacks, OfAStrippedProgramHaveOffsets) {
  Specimen specimen({STRIPPED_SPECIMEN, "read"});
  specimen.await_state('S');
  const StackGroup group = specimen.look();
  ASSERT_THAT(functions_of(group), ElementsAre("", "", "read"));
  EXPECT_EQ(group.frames[0].module, "stripped_stack_specimen");
  EXPECT_GT(group.frames[0].offset, 0U);
  EXPECT_NE(group.frames[0].offset, group.frames[1].offset);
}

TEST(Stacks, SurviveTheRebuildingOfTheProgram) {
  const std::string copy = testing::TempDir() + "specimen." + std::to_string(getpid());
  std::filesystem::copy_file(SPECIMEN, copy);
  Specimen specimen({copy, "read"});
  std::filesystem::remove(copy);
  specimen.await_state('S');
  EXPECT_THAT(functions_of(specimen.look()), is_reading);
}

TEST(Stacks, OfABusyProcessReachMainFromAnyInstruction) {
  const Specimen specimen({SPECIMEN, "spin"});
  for (int round = 0; round < 20; ++round) {
    auto names = functions_of(specimen.look());
    names.resize(2);
    ASSERT_THAT(names, ElementsAre("main", "mesh::spin"));
  }
}

TEST(Stacks, AreWholeWhenTheProcessLeavesACallInWhichItMayNotBeStopped) {
  const Specimen specimen({SPECIMEN, "come_and_go"});
  for (int round = 0; round < 40; ++round) {
    auto names = functions_of(specimen.look());
    names.resize(2);
    ASSERT_THAT(names, ElementsAre("main", "mesh::come_and_go"));
  }
}

TEST(Stacks, LeaveAStoppedProcessStopped) {
  Specimen specimen({SPECIMEN, "read"});
  specimen.await_state('S');
  kill(specimen.pid, SIGSTOP);
  specimen.await_state('T');
  const StackGroup group = specimen.look();
  EXPECT_THAT(functions_of(group), is_reading);
  EXPECT_EQ(group.examples.at(0).state, "stopped");
  specimen.await_state('T');
  kill(specimen.pid, SIGCONT);
  EXPECT_TRUE(specimen.still_runs());
}

TEST(Stacks, DoNotWaitForAProcessThatCannotBeStoppedNorStopItLater) {
  Specimen specimen({SPECIMEN, "unstoppable"});
  specimen.await_state('D');
  const StackGroup group = specimen.look(20ms);
  EXPECT_EQ(group.examples.at(0).pid, specimen.pid);
  EXPECT_EQ(group.examples.at(0).state, "in disk wait");
  ASSERT_FALSE(group.frames.empty()) << group.trouble;
  EXPECT_THAT(group.frames.back().function, HasSubstr("clone"));
  EXPECT_EQ(specimen.finish(), 7);
}

TEST(Stacks, AreStillTakenOfABlockedProcessThatADebuggerHolds) {
  Specimen specimen({SPECIMEN, "read"});
  specimen.await_state('S');
  ASSERT_EQ(ptrace(PTRACE_SEIZE, specimen.pid, 0, 0), 0);
  EXPECT_THAT(functions_of(specimen.look()), testing::Contains("read"));
}

TEST(Stacks, SayWhyThereAreNone) {
  const Specimen specimen({SPECIMEN, "spin"});
  ASSERT_EQ(ptrace(PTRACE_SEIZE, specimen.pid, 0, 0), 0);
  EXPECT_EQ(specimen.look().trouble, "no stack: a debugger is attached");
  kill(specimen.pid, SIGKILL);
  specimen.await_state('Z');
  EXPECT_EQ(specimen.look().trouble, "has ended");
}

// What py-spy 0.4.2 prints, less the fields that are not read.
TEST(PythonFrames, AreThoseOfTheMainThreadOrNone) {
  const std::string directory = testing::TempDir() + "py-spy." + std::to_string(getpid());
  std::filesystem::create_directory(directory);
  const Environment environment{{"PATH", directory}};
  const auto frames_if = [&](const std::string& script) {
    std::ofstream(directory + "/py-spy") << "#!/bin/sh\n" << script;
    std::filesystem::permissions(directory + "/py-spy", std::filesystem::perms::owner_all);
    return PythonReader(environment, 30s).frames_of(42);
  };
  EXPECT_THAT(frames_if(R"(echo '[{"os_thread_id": 43, "thread_name": null, "frames": []},
      {"os_thread_id": null, "thread_name": "MainThread", "frames": [
        {"name": "gather", "filename": "wait.py", "line": 3},
        {"name": "<module>", "filename": "wait.py", "line": 6}]}]')"),
              ElementsAre(Frame{"<module>", "wait.py", 6}, Frame{"gather", "wait.py", 3}));
  EXPECT_THAT(frames_if("echo Permission Denied; exit 1"), testing::IsEmpty());
  EXPECT_THAT(frames_if("echo '[{'"), testing::IsEmpty());
  std::filesystem::remove_all(directory);
}

TEST(CorePattern, BecomesAGlobOrAHandler) {
  const auto glob = [](const char* pattern, bool uses_pid) {
    return core_destination(pattern, uses_pid, 42, "/run[1]").glob;
  };
  EXPECT_EQ(glob("core\n", false), "/run\\[1]/core");
  EXPECT_EQ(glob("core\n", true), "/run\\[1]/core.42");
  EXPECT_EQ(glob("/cores/%e.%p.%%\n", true), "/cores/*.42.%");
  EXPECT_EQ(glob("/cores/x%", false), "/cores/x");
  const auto piped = core_destination("|/usr/lib/apport %p %s\n", false, 42, "/");
  EXPECT_EQ(piped.handler, "/usr/lib/apport");
  EXPECT_EQ(piped.glob, "");
}

}  // namespace
}  // namespace instep::unwind
