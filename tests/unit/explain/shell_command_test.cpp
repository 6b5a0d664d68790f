#include <gmock/gmock.h>

#include "drawn_plan.h"
#include "mpirun/explain/explain.h"

namespace instep::explain {
namespace {

std::string script_on(Route route) {
  Plan plan = drawn_plan({2}, 2, 1);
  plan.route = route;
  plan.step = Command{{"srun", "--nodelist=/dev/fd/3", "task"}, {"n1*2\n"}};
  plan.environment.changes = {{"A", "two\nlines", ""}, {"PMI_FD", {}, ""}};
  return to_shell_command({.invocation = {"/bin/mpirun", "-x", "B=$c", "./app"}}, plan);
}

TEST(ShellCommand, TheDirectRouteIsSrunsLine) {
  EXPECT_EQ(script_on(Route::direct),
            "env -u PMI_FD $'A=two\\x0alines' srun --nodelist=/dev/fd/3 task 3<<'END OF FILE'\n"
            "n1*2\nEND OF FILE\n");
}

TEST(ShellCommand, OnOtherRoutesOnlyInstepsLineRuns) {
  EXPECT_EQ(script_on(Route::srun),
            "# The environment:\n"
            "#   env -u PMI_FD $'A=two\\x0alines'\n"
            "# The step:\n"
            "#   srun --nodelist=/dev/fd/3 task 3<<'END OF FILE'\n"
            "#   n1*2\n"
            "#   END OF FILE\n"
            "# These need a running instep, which this starts:\n"
            "env INSTEP_ROUTE=srun /bin/mpirun -x 'B=$c' ./app\n");
}

}  // namespace
}  // namespace instep::explain
