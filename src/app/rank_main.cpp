#include <algorithm>

#include "helper/helper.h"
#include "os/report.h"

int main(int argc, char** argv) {
  using namespace instep;
  return os::run_main([&] { return helper::run_helper({argv + std::min(argc, 1), argv + argc}); });
}
