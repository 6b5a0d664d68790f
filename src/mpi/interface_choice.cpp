#include "mpi/interface_choice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "model/family_traits.h"
#include "model/text.h"
#include "mpi/parameter_files.h"

namespace instep::mpi {
namespace {

enum class Form { dead_ends, all_others, best };

struct InterfaceRow {
  Listener listener;
  bool only_open_mpi;
  std::string_view variable;
  Form form;
  std::string_view choices;  // the other variables that choose for this transport
};

constexpr InterfaceRow interface_rows[] = {
    {Listener::ranks, true, "OMPI_MCA_btl_tcp_if_exclude", Form::dead_ends,
     "OMPI_MCA_btl_tcp_if_include"},
    // Before 1.16 UCX uses bridges, and has no way to leave a device out.
    {Listener::ranks, false, "UCX_NET_DEVICES", Form::all_others, ""},
    {Listener::ranks, false, "FI_TCP_IFACE", Form::best, "I_MPI_HYDRA_IFACE I_MPI_TCP_NETMASK"},
    {Listener::ranks, false, "FI_SOCKETS_IFACE", Form::best, "I_MPI_HYDRA_IFACE I_MPI_TCP_NETMASK"},
    {Listener::launcher, true, "OMPI_MCA_oob_tcp_if_exclude", Form::dead_ends,
     "OMPI_MCA_oob_tcp_if_include PRTE_MCA_oob_tcp_if_include PRTE_MCA_oob_tcp_if_exclude "
     "PRTE_MCA_prte_if_include PRTE_MCA_prte_if_exclude"},
};

bool is_chosen(const InterfaceRow& row, const HostNetwork& network, const Environment& variables) {
  auto names = split(row.choices, " ");
  names.push_back(row.variable);
  return std::ranges::any_of(names, [&](std::string_view name) {
    const std::size_t prefix = name.find("_MCA_");
    const std::string_view in_file = prefix == name.npos ? name : name.substr(prefix + 5);
    return variables.contains(name) || std::ranges::count(network.settings, in_file) > 0;
  });
}

}  // namespace

std::vector<std::string> network_settings_files(const MpiLibrary& library,
                                                const Environment& environment) {
  std::vector<std::string> files = parameter_files(library, environment);
  files.insert(files.end(), {"/etc/ucx/ucx.conf", "/etc/libfabric.conf"});
  for (const char* directory : {"HOME", "UCX_CONFIG_DIR"}) {
    if (const auto path = lookup(environment, directory))
      files.push_back(std::string(*path) + "/ucx.conf");
  }
  return files;
}

InterfaceChoice choose_interfaces(const HostNetwork& network, Family family, Listener listener,
                                  const Environment& environment) {
  // The first is Open MPI's own default.
  std::vector<std::string> dead_ends{"127.0.0.1/8"};
  std::vector<std::string> others = network.rdma_ports;
  std::vector<std::string> reasons;
  const NetworkInterface* best = nullptr;  // libfabric, too, takes the fastest
  for (const NetworkInterface& each : network.interfaces) {
    (each.dead_end.empty() ? others : dead_ends).push_back(each.name);
    if (!each.dead_end.empty()) {
      reasons.push_back(fmt::format("{} ({}), {}", each.name, each.address, each.dead_end));
    } else if (best == nullptr || std::pair(each.megabits, each.reaches_peer) >
                                      std::pair(best->megabits, best->reaches_peer)) {
      best = &each;
    }
  }
  if (reasons.empty() || best == nullptr) return {};
  const std::string values[] = {fmt::format("{}", fmt::join(dead_ends, ",")),
                                fmt::format("{}", fmt::join(others, ",")), best->name};
  InterfaceChoice choice;
  for (const InterfaceRow& row : interface_rows) {
    // A library that could not be seen may be any.
    const bool fits = !row.only_open_mpi || traits_of(family).kin != Kin::hydra;
    if (row.listener != listener || !fits || is_chosen(row, network, environment)) continue;
    choice.variables.emplace(row.variable, values[static_cast<int>(row.form)]);
    choice.left_out = fmt::format("{}", fmt::join(reasons, "; "));
  }
  // Or it would warn of each listed device that it has no transport for.
  if (choice.variables.contains("UCX_NET_DEVICES") &&
      !environment.contains("UCX_WARN_INVALID_CONFIG")) {
    choice.variables.emplace("UCX_WARN_INVALID_CONFIG", "n");
  }
  return choice;
}

}  // namespace instep::mpi
