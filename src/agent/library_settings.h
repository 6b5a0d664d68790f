// The variables that a node adds for the MPI library, because of facts about that node.
#pragma once

#include "agent/node_context.h"
#include "hardware/fabric.h"
#include "model/family_traits.h"
#include "mpi/env/rules.h"
#include "mpi/interface_choice.h"
#include "mpi/parameter_files.h"
#include "mpi/skipped_probes.h"
#include "os/network.h"

namespace instep::agent {

class LibrarySettings {
 public:
  explicit LibrarySettings(NodeContext& context) : context_(context) {
    if (context.spec.skips_probes) devices_ = hardware::node_devices();
    if (context.node.nodes < 2) return;
    network_.interfaces = os::network_interfaces();
    awaits_duplicates_ = is_on(context.spec, Workaround::dead_ends) &&
                         network_.interfaces.size() > 1 &&
                         !context.spec.layout.ranks_on(context.node.index).empty();
    context_.send(channel::report::Addresses{network_.interfaces, awaits_duplicates_});
  }

  // Whether no rank may start until mpirun has compared the nodes' addresses.
  bool awaits_duplicates() const { return awaits_duplicates_; }

  void hear_duplicates(std::vector<std::string> addresses) {
    awaits_duplicates_ = false;
    network_.duplicates = std::move(addresses);
    if (network_.duplicates.empty()) return;
    for (NetworkInterface& each : network_.interfaces) each.megabits = os::megabits_of(each.name);
    for (const FabricPort& port : hardware::fabric_ports())
      network_.rdma_ports.push_back(port.name);
  }

  // `directory` is where the rank starts.
  void add_to(Environment& environment, const std::string& directory) {
    for (const Variable& undoing : env::undoing_of_node_variables(environment))
      assign(environment, undoing.name, undoing.value);
    if (network_.duplicates.empty() && !context_.spec.skips_probes) return;
    const Environment settings = with_files(environment, directory);
    mpi::InterfaceChoice choice = mpi::choose_interfaces(network_, context_.spec.family, settings);
    if (!choice.left_out.empty())
      explain("keeps MPI off " + choice.left_out + ", since another node has the same address");
    if (context_.spec.skips_probes) skip_probes(settings, choice.variables);
    for (const auto& [name, value] : choice.variables)
      env::set_for_this_node(environment, name, value);
  }

 private:
  // With what the library's files set, where no variable overrides it.
  Environment with_files(Environment environment, const std::string& directory) {
    const auto [entry, is_new] = from_files_.try_emplace(directory);
    if (is_new) {
      std::vector<std::string> paths = context_.spec.settings_files;
      paths.push_back(directory + "/ucx.conf");
      for (const std::string& path : paths) {
        const auto text = os::try_read_file(path);
        has_sites_file_ |= text && path.ends_with("/openmpi-mca-params.conf");
        mpi::read_settings_file(path, text.value_or(""), entry->second);
      }
    }
    environment.insert(entry->second.begin(), entry->second.end());
    return environment;
  }

  void skip_probes(const Environment& settings, Environment& chosen) {
    // Open MPI always has that file. If it is elsewhere, a variable would override what it says.
    if (is_open_mpi(context_.spec.family) && !has_sites_file_) return;
    for (mpi::SkippedProbe& probe : mpi::probes_to_skip(context_.spec, devices_, settings)) {
      if (probe.value.empty()) probe.value = providers_without_fabric(settings);
      if (probe.value.empty()) continue;
      chosen[probe.variable] = probe.value;
      explain("skips " + probe.reason + " (" + probe.variable + ")");
    }
  }

  // A directory of links to the others. Empty if the one for TCP is not where it is expected.
  std::string providers_without_fabric(const Environment& settings) {
    namespace fs = std::filesystem;
    const fs::path links = context_.leftovers.directory() + "/providers";
    std::error_code exists_already;
    if (fs::create_directory(links, exists_already)) {
      const std::string beside_library = fs::path(context_.spec.library_path).parent_path();
      for (const fs::path folder :
           split(lookup(settings, "FI_PROVIDER_PATH").value_or(beside_library), ":")) {
        for (const std::string& name : os::list_directory(folder)) {
          if (!mpi::is_fabric_provider(name))
            fs::create_symlink(fs::absolute(folder / name), links / name, exists_already);
        }
      }
    }
    return fs::exists(links / "libtcp-fi.so") ? links : "";
  }

  void explain(const std::string& news) {
    if (!explained_.insert(news).second) return;
    os::trace(news);
    if (context_.spec.explains)
      context_.send(channel::report::Text{"instep: " + context_.node.name + " " + news + "\n"});
  }

  NodeContext& context_;
  mpi::NodeNetwork network_;
  NodeDevices devices_;
  bool awaits_duplicates_ = false;
  bool has_sites_file_ = false;
  std::map<std::string, Environment> from_files_;  // by directory
  std::set<std::string> explained_;
};

}  // namespace instep::agent
