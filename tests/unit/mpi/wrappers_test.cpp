#include "mpi/wrappers.h"

#include <gmock/gmock.h>

#include "model/text.h"
#include "mpi/loader.h"
#include "mpi/python.h"

namespace instep::mpi {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;

std::vector<std::string> command_words(std::string_view line) {
  const auto words = split(line, " ");
  return {words.begin(), words.end()};
}

TEST(Wrappers, LeadToTheProgram) {
  for (const std::string wrapper :
       {"env", "/usr/bin/env -u A B=c", "time -f %e -o log", "timeout -s KILL 60", "nice -n 5",
        "nice -5", "taskset -c 0-3", "taskset 0x3", "numactl -N 0 --membind=0 --",
        "stdbuf -oL -e 0", "valgrind --leak-check=full", "gdb -batch -ex run --args",
        "strace -f -o log", "perf record -e cycles -g", "hwloc-bind core:0 core:1 --",
        "xterm -e"}) {
    const auto wrapped = unwrap(command_words(wrapper + " ./app -n 2"));
    EXPECT_THAT(wrapped.value_or(Wrapped{}).argv, ElementsAre("./app", "-n", "2")) << wrapper;
  }
}

TEST(Wrappers, WithoutACommandAreProgramsThemselves) {
  for (const char* line : {"env", "env A=b", "time -o", "timeout 5", "./app env x", ""}) {
    EXPECT_FALSE(unwrap(command_words(line))) << line;
  }
}

TEST(Wrappers, EnvTellsWhatItChanges) {
  const auto wrapped = unwrap(command_words("env --unset=A -C /w LD_LIBRARY_PATH=/x=y app B=c"));
  EXPECT_THAT(wrapped.value().variables,
              ElementsAre(Variable{"A"}, Variable{"LD_LIBRARY_PATH", "/x=y"}));
  EXPECT_EQ(wrapped->directory, "/w");
}

TEST(Wrappers, InterpreterLine) {
  EXPECT_THAT(interpreter_of("#! /usr/bin/env\tpython3\r\nx"),
              ElementsAre("/usr/bin/env", "python3"));
  EXPECT_THAT(interpreter_of("# no"), IsEmpty());
}

TEST(Python, ReadsOnlyTheInterpretersOwnOptions) {
  EXPECT_TRUE(
      parse_python(command_words("/v/bin/python3.11 -W ignore -us a.py")).value().no_user_site);
  EXPECT_FALSE(parse_python(command_words("python3 a.py -s")).value().no_user_site);
  EXPECT_FALSE(parse_python(command_words("pythonic a.py")));
}

TEST(Python, AVirtualEnvironmentHidesTheSystemsPackages) {
  const char* debian = "/usr/lib/python3/dist-packages";
  const Environment environment{{"PYTHONPATH", "/a:/b"}, {"HOME", "/h"}};
  const auto closed =
      package_directories({}, {"3.11", "/usr", "/v", "home = /usr/bin"}, environment);
  EXPECT_THAT(closed, ElementsAre("/a", "/b", "/v/lib64/python3.11/site-packages",
                                  "/v/lib/python3.11/site-packages"));
  const PythonInstall open{"3.11", "/usr", "/v", "include-system-site-packages = true\n"};
  EXPECT_THAT(package_directories({}, open, environment), Contains(debian));
  EXPECT_THAT(package_directories({}, {"3.11", "/conda"}, environment), Not(Contains(debian)));
}

TEST(Python, IsolatedModeIgnoresTheUser) {
  EXPECT_THAT(package_directories(*parse_python(command_words("python3 -I a.py")), {"3.9", "/p"},
                                  {{"PYTHONPATH", "/a"}, {"HOME", "/h"}}),
              ElementsAre("/p/lib64/python3.9/site-packages", "/p/lib/python3.9/site-packages"));
}

TEST(Loader, SearchLists) {
  EXPECT_THAT(search_directories("$ORIGIN/../lib::${ORIGIN};/x", "/o"),
              ElementsAre("/o/../lib", ".", "/o", "/x"));
  EXPECT_THAT(search_directories("", "/o"), IsEmpty());
}

TEST(Loader, ReadsTheCacheAndAnyPartOfIt) {
  const std::uint32_t numbers[] = {1, 0, 0, 0, 0, 0, 0, /* the entry: */ 0, 75, 72, 0, 0, 0};
  std::string cache = "older format glibc-ld.so.cache1.1";
  cache.append(reinterpret_cast<const char*>(numbers), sizeof numbers).append("/x/libmpi.so");
  EXPECT_THAT(cached_paths(cache, "libmpi.so"), ElementsAre("/x/libmpi.so"));
  while (!cache.empty()) {
    cache.pop_back();
    EXPECT_THAT(cached_paths(cache, "libmpi.so"), IsEmpty());
  }
}

}  // namespace
}  // namespace instep::mpi
