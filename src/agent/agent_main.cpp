// instep-agent, of which each node of a launch has one.
#include "agent/agent_process.h"
#include "os/report.h"

int main() { return instep::os::run_main(instep::agent::run_agent); }
