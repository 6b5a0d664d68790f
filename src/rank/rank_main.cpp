// instep-rank, the helper beside each rank.
#include <algorithm>

#include "os/report.h"
#include "rank/helper.h"

int main() { return instep::os::run_main(instep::rank::run_helper); }
