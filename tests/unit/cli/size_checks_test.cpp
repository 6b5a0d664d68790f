#include "launcher.h"
#include "model/limits.h"
#include "mpirun/cli/text_file.h"

namespace instep::cli {
namespace {

std::string repeated(std::string_view line, std::size_t count) {
  std::string text;
  for (; count > 0; --count) text += line;
  return text;
}

// Each input begins with a fault that the parser would report if it came first.
TEST(SizeChecks, ComeBeforeParsing) {
  const std::string many = repeated("n[1-1000000]:2 # all\r\n", 5);
  EXPECT_THAT(mpich().with("h", "a b\n" + many).refusal("-f h a"), HasSubstr("more than 4000000"));
  EXPECT_THAT(mpich().refusal("-hosts a:x,a[1-600000],b[1-600000] a"),
              HasSubstr("limit of 1000000 nodes"));
  EXPECT_THAT(
      mpich().with("f", "-q=1 a\n" + repeated("a\n", limits::programs + 1)).refusal("--app f"),
      HasSubstr("more than 1000000 programs"));
}

TEST(SizeChecks, NeverCountTooMany) {
  EXPECT_NO_THROW(check_size_of_hosts("a[1-600000]:2\nA[1-600000].site slots=1,b[1-600000]"));
  EXPECT_NO_THROW(check_size_of_hosts(repeated("# n[1-1000000]\n// n[1-1000000]\n", 5)));
  EXPECT_NO_THROW(check_size_of_hosts("/*\n" + repeated("n[1-1000000]\n", 5) + "*/"));
}

}  // namespace
}  // namespace instep::cli
