#pragma once

#include <string>

// The MPIR process table, through which parallel debuggers find the ranks of a launcher.
namespace instep::run {

// A debugger has asked to be told of the ranks before they run.
bool debugger_awaits_ranks();

void begin_debugger_table(int size);

// The strings must outlive the launch. With the last rank the table is published, and the call
// returns true when a debugger has let it.
bool add_to_debugger_table(int rank, const std::string& host, const std::string& executable,
                           int pid);

}  // namespace instep::run
