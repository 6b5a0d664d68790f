#include <algorithm>

#include "helper/remote_shell.h"
#include "os/report.h"

int main(int argc, char** argv) {
  using namespace instep;
  return os::run_main([&] {
    return helper::run_remote_shell({argv + std::min(argc, 1), argv + argc});
  });
}
