// Says that it is ready, and then waits in the way that its argument names.
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <string_view>

namespace mesh {

volatile int sink;

void say(char letter) { sink = static_cast<int>(write(1, &letter, 1)); }

[[gnu::always_inline]] inline void echo_input() {
  say('r');
  for (char letter = 0; read(0, &letter, 1) == 1;) say(letter);
}

template <typename Cell>
struct Grid {
  [[gnu::noinline]] static void load() {
    volatile Cell cells[400'000];  // more than is copied while it is stopped
    cells[sink] = 0;
    echo_input();
    sink = static_cast<int>(cells[sink]);
  }
};

[[gnu::noinline]] void spin() {
  say('r');
  for (timespec now{}; sink >= 0;) clock_gettime(CLOCK_MONOTONIC, &now);
}

// In and out of a call that a stop would spoil.
[[gnu::noinline]] void come_and_go() {
  say('r');
  const sigset_t none{};
  const timespec moment{0, 20'000};
  while (sink >= 0) {
    sigtimedwait(&none, nullptr, &moment);
    for (int i = 0; i < 100'000; ++i) sink = i;
  }
}

// As after vfork, the parent cannot be stopped until its child ends.
[[gnu::noinline]] void wait_unstoppably() {
  alignas(16) static char stack[1 << 16];
  const auto child = [](void*) {
    echo_input();
    return 0;
  };
  waitpid(clone(child, stack + sizeof stack, CLONE_VFORK | SIGCHLD, nullptr), nullptr, 0);
  say('w');
}

}  // namespace mesh

int main(int argc, char** argv) {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (mode == "spin") mesh::spin();
  if (mode == "come_and_go") mesh::come_and_go();
  if (mode == "unstoppable") mesh::wait_unstoppably();
  if (mode == "read") mesh::Grid<double>::load();
  return mesh::sink == -1 ? 1 : 7;
}
