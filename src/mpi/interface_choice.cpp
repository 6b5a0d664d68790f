#include "mpi/interface_choice.h"

#include "model/family_traits.h"
#include "model/lists.h"
#include "model/text.h"

namespace instep::mpi {
namespace {

enum class Form { all_others, with_rdma_ports, fastest };

struct InterfaceRow {
  std::string_view variable;
  Form form;
  std::string_view alternatives;  // the other variables that choose for this transport
  bool only_open_mpi = false;
};

// Each is a list of what to use. A program that names its own then replaces ours, whereas Open MPI
// would refuse that beside a list of what to leave out.
constexpr InterfaceRow interface_rows[] = {
    {"OMPI_MCA_btl_tcp_if_include", Form::all_others, "OMPI_MCA_btl_tcp_if_exclude", true},
    {"UCX_NET_DEVICES", Form::with_rdma_ports, ""},
    {"FI_TCP_IFACE", Form::fastest, "I_MPI_HYDRA_IFACE I_MPI_TCP_NETMASK"},
    {"FI_SOCKETS_IFACE", Form::fastest, "I_MPI_HYDRA_IFACE I_MPI_TCP_NETMASK"},
};

}  // namespace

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
  const std::string values[] = {join(others, ","), join(devices, ","), fastest->name};
  InterfaceChoice choice;
  for (const InterfaceRow& row : interface_rows) {
    const auto is_set = [&](std::string_view name) { return settings.contains(name); };
    if ((row.only_open_mpi && !is_open_mpi(family)) || is_set(row.variable) ||
        std::ranges::any_of(split(row.alternatives, " "), is_set))
      continue;
    choice.variables.emplace(row.variable, values[static_cast<int>(row.form)]);
    choice.left_out = join(left_out, ", ");
  }
  // Or it would warn of each listed device that it has no transport for.
  if (choice.variables.contains("UCX_NET_DEVICES") && !settings.contains("UCX_WARN_INVALID_CONFIG"))
    choice.variables.emplace("UCX_WARN_INVALID_CONFIG", "n");
  return choice;
}

}  // namespace instep::mpi
