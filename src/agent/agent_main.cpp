// instep-agent, of which each node of a launch has one.
#include "agent/agent_process.h"
#include "os/report.h"

int main(int argc, char** /*argv*/) {
  return instep::os::run_main([&] { return instep::agent::run_agent(argc > 1); });
}
