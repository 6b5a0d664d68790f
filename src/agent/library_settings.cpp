#include "agent/library_settings.h"

#include "mpi/parameter_files.h"
#include "os/fabric.h"
#include "os/files.h"
#include "os/network.h"
#include "os/trace.h"
#include "quirks/quirks.h"

namespace instep::agent {

LibrarySettings::LibrarySettings(const Assignment& assignment, Send send)
    : assignment_(assignment), send_(std::move(send)) {
  if (assignment.node.nodes < 2) return;
  network_.interfaces = os::network_interfaces();
  awaits_duplicates_ = is_on(assignment.spec, Quirk::dead_ends) && network_.interfaces.size() > 1 &&
                       !assignment.spec.layout.ranks_on(assignment.node.index).empty();
  send_(channel::report::Addresses{network_.interfaces, awaits_duplicates_});
}

void LibrarySettings::hear_duplicates(std::vector<std::string> addresses) {
  awaits_duplicates_ = false;
  network_.duplicates = std::move(addresses);
  if (network_.duplicates.empty()) return;
  for (NetworkInterface& each : network_.interfaces) each.megabits = os::megabits_of(each.name);
  for (const FabricPort& port : os::fabric_ports()) network_.rdma_ports.push_back(port.name);
}

Environment LibrarySettings::with_files(Environment environment, const std::string& directory) {
  const auto [entry, is_new] = from_files_.try_emplace(directory);
  if (is_new) {
    std::vector<std::string> paths = assignment_.spec.settings_files;
    paths.push_back(directory + "/ucx.conf");
    for (const std::string& path : paths)
      mpi::read_settings_file(path, os::try_read_file(path).value_or(""), entry->second);
  }
  environment.insert(entry->second.begin(), entry->second.end());
  return environment;
}

void LibrarySettings::explain(const std::string& news) {
  if (!explained_.insert(news).second) return;
  os::trace(news);
  if (assignment_.spec.explains)
    send_(channel::report::Text{"instep: " + assignment_.node.name + " " + news + "\n"});
}

void LibrarySettings::add_to(Environment& environment, const std::string& directory) {
  if (network_.duplicates.empty()) return;
  mpi::InterfaceChoice choice =
      mpi::choose_interfaces(network_, assignment_.spec.family, with_files(environment, directory));
  environment.merge(choice.variables);
  if (!choice.left_out.empty())
    explain("keeps MPI off " + choice.left_out + ", since another node has the same address");
}

}  // namespace instep::agent
