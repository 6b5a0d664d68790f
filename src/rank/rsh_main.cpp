// instep-rsh, the remote shell that the library's launcher is given.
#include <algorithm>

#include "os/report.h"
#include "rank/remote_shell.h"

int main(int argc, char** argv) {
  using namespace instep;
  return os::run_main([&] {
    return rank::run_remote_shell({argv + std::min(argc, 1), argv + argc});
  });
}
