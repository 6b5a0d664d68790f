// Reads the ranks' open files , ever more seldom.
#include "agent/transport_watch.h"

#include <algorithm>

#include "model/text.h"
#include "os/fabric.h"
#include "os/process_tree.h"
#include "os/stack_snapshot.h"

namespace instep::agent {

using std::chrono::milliseconds;

void TransportWatch::start() {
  if (!assignment_.spec.watches_transport || assignment_.node.nodes < 2) return;
  told_.ports = os::fabric_ports();
  if (told_.ports.empty()) return;
  send_(told_);
  look({});
}

void TransportWatch::look(milliseconds elapsed) {
  // A node's first and last ranks are the likeliest to have neighbours on another.
  constexpr long at_each_end = 4;
  std::vector<Inspector::Subject> ranks = running_();
  if (std::ssize(ranks) > 2 * at_each_end)
    ranks.erase(ranks.begin() + at_each_end, ranks.end() - at_each_end);
  std::set<std::string> files;
  for (const Inspector::Subject& rank : ranks) {
    const int pid = os::find_working_process(rank.pid).pid;
    std::ranges::copy(os::open_files_of(pid), std::inserter(files, files.end()));
  }
  const auto links = os::tcp_links_among(files);
  NodeTraffic now{
      told_.ports, std::ranges::any_of(files, os::is_fabric_device), {links.begin(), links.end()}};
  if (now != told_) send_(told_ = std::move(now));
  if (elapsed > std::chrono::minutes(2)) return;
  const milliseconds pause = std::max(elapsed / 10, milliseconds(50));
  loop_.after(pause, [this, then = elapsed + pause] { look(then); });
}

}  // namespace instep::agent
