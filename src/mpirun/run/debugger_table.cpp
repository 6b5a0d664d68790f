#include "mpirun/run/launch.h"

// The MPIR Process Acquisition Interface fixes these names and types. mpirun/mpir.symbols keeps
// them in a stripped program.
#pragma GCC visibility push(default)
extern "C" {

struct MPIR_PROCDESC {
  const char* host_name;
  const char* executable_name;
  int pid;
};

MPIR_PROCDESC* MPIR_proctable = nullptr;
int MPIR_proctable_size = 0;
volatile int MPIR_being_debugged = 0;
volatile int MPIR_debug_state = 0;
// Only their presence counts: we are no rank, and ranks need no debugger to release them.
int MPIR_i_am_starter = 1;
int MPIR_partial_attach_ok = 1;

[[gnu::noinline]] void MPIR_Breakpoint() { asm volatile("nop" ::: "memory"); }
}
#pragma GCC visibility pop

namespace instep::run {
namespace {

std::vector<MPIR_PROCDESC> entries;
int missing_entries = 0;

}  // namespace

bool debugger_awaits_ranks() { return MPIR_being_debugged != 0; }

void begin_debugger_table(int size) {
  MPIR_proctable_size = 0;
  entries.assign(size, {});
  missing_entries = size;
}

bool add_to_debugger_table(int rank, const std::string& host, const std::string& executable,
                           int pid) {
  entries.at(rank) = {host.c_str(), executable.c_str(), pid};
  if (--missing_entries != 0) return false;
  constexpr int spawned = 1;
  MPIR_proctable = entries.data();
  MPIR_proctable_size = static_cast<int>(entries.size());
  MPIR_debug_state = spawned;
  MPIR_Breakpoint();
  return true;
}

}  // namespace instep::run
