// instep-rank, the helper beside each rank.
#include <algorithm>

#include "os/report.h"
#include "rank/helper.h"

int main(int argc, char** argv) {
  using namespace instep;
  return os::run_main([&] { return rank::run_helper({argv + std::min(argc, 1), argv + argc}); });
}
