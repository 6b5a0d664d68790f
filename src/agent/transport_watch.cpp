// Reads the ranks' open files and the ports' counters, ever more seldom.
#include "agent/transport_watch.h"

#include <algorithm>

#include "model/text.h"
#include "mpi/idle_fabric.h"
#include "os/fabric.h"
#include "os/files.h"
#include "os/host.h"
#include "os/process_tree.h"
#include "os/stack_snapshot.h"

namespace instep::agent {

using std::chrono::milliseconds;

void TransportWatch::start() {
  if (assignment_.node.nodes < 2) return;
  told_.ports = os::fabric_ports();
  if (told_.ports.empty()) return;
  packets_at_start_ = os::packets_sent(told_.ports);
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
  int pid = 0;
  for (const Inspector::Subject& rank : ranks) {
    pid = os::find_working_process(rank.pid).pid;
    std::ranges::copy(os::open_files_of(pid), std::inserter(files, files.end()));
  }
  const auto links = os::tcp_links_among(files);
  const auto packets = os::packets_sent(told_.ports);
  const bool may_have_sent = !packets || packets != packets_at_start_;
  NodeTraffic now{told_.ports,
                  may_have_sent && active_port(told_.ports) != nullptr &&
                      std::ranges::any_of(files, os::is_fabric_device),
                  {links.begin(), links.end()}};
  if (now.uses_fabric || (!links.empty() && now.tcp_links != told_.tcp_links)) {
    if (!now.uses_fabric) now.why_idle = why_idle(pid);
    send_(told_ = std::move(now));
  }
  if (told_.uses_fabric || elapsed > std::chrono::minutes(2)) return;
  const milliseconds pause = std::max(elapsed / 10, milliseconds(50));
  loop_.after(pause, [this, then = elapsed + pause] { look(then); });
}

std::string TransportWatch::why_idle(int pid) const {
  mpi::RankOverTcp rank{.ports = told_.ports,
                        .maps = os::process_file(pid, "maps"),
                        .device_trouble = os::fabric_device_trouble(),
                        .locked_bytes = os::raise_locked_memory_limit()};
  const std::string variables = os::process_file(pid, "environ");
  // It has ended meanwhile, and what the user asked for can no longer be told.
  if (rank.maps.empty() || variables.empty()) return {};
  for (const std::string_view entry : split(variables, {"\0", 1}))
    rank.environment.emplace(entry.substr(0, entry.find('=')), entry.substr(entry.find('=') + 1));
  for (const std::string& path : assignment_.spec.settings_files)
    rank.parameter_files.push_back({path, os::try_read_file(path).value_or("")});
  return mpi::why_fabric_is_idle(rank);
}

}  // namespace instep::agent
