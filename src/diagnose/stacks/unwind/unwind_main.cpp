// instep-unwind: an agent's request on standard input, and the answer on standard output.
#include <cstdlib>
#include <iostream>
#include <iterator>

#include "channel/codec.h"
#include "diagnose/stacks/unwind/reports.h"
#include "model/overloaded.h"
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
    const std::string request(std::istreambuf_iterator<char>(std::cin), {});
    os::print(std::visit(Overloaded{[](const NodeSnapshot& node) {
                                      return channel::encode(unwind::merge_snapshots(
                                          node.ranks, node.name, os::current_environment()));
                                    },
                                    [](const EvidenceRequest& asked) {
                                      return channel::encode(unwind::complete_evidence(asked));
                                    }},
                         channel::decode<UnwindRequest>(request)));
    return 0;
  });
}
