#include <gtest/gtest.h>

#include "model/text.h"
#include "mpi/launchers.h"

namespace instep::mpi {
namespace {

std::string with_paths(std::vector<std::string> argv, const Environment& environment = {}) {
  add_java_paths(argv, "/w", "/l", environment);
  return quote(argv);
}

TEST(Java, GetsTheWorkingDirectoryAndTheBindings) {
  EXPECT_EQ(with_paths({"java", "Main"}, {{"CLASSPATH", "/c"}}),
            "java -cp /w:/c:/l/mpi.jar:/l/shmem.jar -Djava.library.path=/l Main");
  EXPECT_EQ(with_paths({"/bin/java", "-Djava.library.path=/x", "-classpath", "a", "Main"}),
            "/bin/java -Djava.library.path=/x:/l -classpath /w:a:/l/mpi.jar:/l/shmem.jar Main");
  EXPECT_EQ(with_paths({"javac", "-cp"}), "javac -cp");
}

}  // namespace
}  // namespace instep::mpi
