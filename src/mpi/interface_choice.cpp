#include "mpi/interface_choice.h"

#include "model/family_traits.h"
#include "model/lists.h"
#include "model/text.h"

namespace instep::mpi {

InterfaceChoice choose_interfaces(const NodeNetwork& network, Family family,
                                  const Environment& settings) {
  std::vector<std::string> others;
  std::vector<std::string> left_out;
  const NetworkInterface* fastest = nullptr;  // which libfabric would take too
  for (const NetworkInterface& each : network.interfaces) {
    const auto is_duplicate = [&](const std::string& address) {
      return contains(network.duplicates, address);
    };
    if (std::ranges::all_of(each.addresses, is_duplicate)) {
      left_out.push_back(fmt::format("{} ({})", each.name, each.addresses.front()));
      continue;
    }
    others.push_back(each.name);
    if (fastest == nullptr || each.megabits > fastest->megabits) fastest = &each;
  }
  if (left_out.empty() || fastest == nullptr) return {};

  std::vector<std::string> devices = network.rdma_ports;
  append(devices, others);
  InterfaceChoice choice;
  // `alternatives` are the other variables that choose for this transport.
  const auto choose = [&](const char* variable, const std::string& value,
                          const char* alternatives) {
    const auto is_set = [&](std::string_view name) { return settings.contains(name); };
    if (is_set(variable) || std::ranges::any_of(split(alternatives, " "), is_set)) return;
    choice.variables.emplace(variable, value);
    choice.left_out = join(left_out, ", ");
  };
  // Each is a list of what to use. A program that names its own then replaces ours, whereas Open
  // MPI would refuse that beside a list of what to leave out.
  if (is_open_mpi(family))
    choose("OMPI_MCA_btl_tcp_if_include", join(others, ","), "OMPI_MCA_btl_tcp_if_exclude");
  choose("UCX_NET_DEVICES", join(devices, ","), "");
  choose("FI_TCP_IFACE", fastest->name, "I_MPI_HYDRA_IFACE I_MPI_TCP_NETMASK");
  choose("FI_SOCKETS_IFACE", fastest->name, "I_MPI_HYDRA_IFACE I_MPI_TCP_NETMASK");
  // Or it would warn of each listed device that it has no transport for.
  if (choice.variables.contains("UCX_NET_DEVICES") && !settings.contains("UCX_WARN_INVALID_CONFIG"))
    choice.variables.emplace("UCX_WARN_INVALID_CONFIG", "n");
  return choice;
}

}  // namespace instep::mpi
