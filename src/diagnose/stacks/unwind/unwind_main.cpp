// instep-unwind: an agent's request on standard input, and the answer on standard output.
#include <cstdlib>
#include <iostream>
#include <iterator>

#include "channel/codec.h"
#include "diagnose/stacks/unwind/reports.h"
#include "os/own_process.h"
#include "os/report.h"
#include "os/signals.h"

int main() {
  using namespace instep;
  return os::run_main([] {
    // What Slurm sends to every process of the step is meant for the ranks.
    os::block_all_signals();
    // libdw would wait for the network, from every node.
    unsetenv("DEBUGINFOD_URLS");
    const std::string input(std::istreambuf_iterator<char>(std::cin), {});
    const auto request = channel::decode<UnwindRequest>(input);
    if (const auto* node = std::get_if<NodeSnapshot>(&request)) {
      os::print(channel::encode(
          unwind::merge_snapshots(node->ranks, node->name, os::current_environment())));
    } else {
      os::print(channel::encode(unwind::complete_evidence(std::get<EvidenceRequest>(request))));
    }
    return 0;
  });
}
