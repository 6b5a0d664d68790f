// instep-rank, the helper beside each rank.
#include <algorithm>

#include "os/report.h"
#include "rank/helper.h"

int main(int argc, char** /*argv*/) {
  return instep::os::run_main(argc > 1 ? instep::rank::report_signals : instep::rank::run_helper);
}
