// For --summary, looks from outside at the ranks' connections to other nodes. It looks only on a
// node that has a port, and only for two minutes.
#pragma once

#include "agent/node_context.h"
#include "diagnose/stacks/capture/stack_snapshot.h"
#include "hardware/fabric.h"

namespace instep::agent {

class TransportWatch {
 public:
  explicit TransportWatch(NodeContext& context) : context_(context) {}

  // The node's first rank has called MPI_Init.
  void start() {
    if (!context_.spec.watches_transport || context_.node.nodes < 2) return;
    told_.ports = hardware::fabric_ports();
    if (told_.ports.empty()) return;
    context_.send(told_);
    look({});
  }

 private:
  void look(std::chrono::milliseconds elapsed) {
    // A node's first and last ranks are the likeliest to have neighbours on another.
    constexpr long at_each_end = 4;
    std::vector<RunningRank> ranks = context_.running_ranks();
    if (std::ssize(ranks) > 2 * at_each_end)
      ranks.erase(ranks.begin() + at_each_end, ranks.end() - at_each_end);
    std::set<std::string> files;
    for (const RunningRank& rank : ranks) {
      const int pid = stacks::find_working_process(rank.pid).pid;
      std::ranges::copy(os::open_files_of(pid), std::inserter(files, files.end()));
    }
    const auto links = hardware::tcp_links_among(files);
    NodeTraffic now{told_.ports,
                    std::ranges::any_of(files, hardware::is_fabric_device),
                    {links.begin(), links.end()}};
    if (now != told_) context_.send(told_ = std::move(now));
    if (elapsed > std::chrono::minutes(2)) return;
    const std::chrono::milliseconds pause = std::max(elapsed / 10, std::chrono::milliseconds(50));
    context_.loop.after(pause, [this, then = elapsed + pause] { look(then); });
  }

  NodeContext& context_;
  NodeTraffic told_;
};

}  // namespace instep::agent
