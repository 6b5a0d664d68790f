#include "mpi/idle_fabric.h"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

#include "model/text.h"

namespace instep::mpi {
namespace {

// A list that chooses among transports. With a ^ in front it names those to leave out.
struct TransportList {
  std::string_view variable;
  std::string_view reader;   // the library that heeds it
  std::string_view fabrics;  // how its words for the fabric begin
};

constexpr std::string_view providers = "verbs mlx psm opx cxi efa ucx";

constexpr TransportList transport_lists[] = {
    {"UCX_TLS", "/libucp", "all ib rc ud dc"},
    {"UCX_NET_DEVICES", "/libucp", "all"},
    {"FI_PROVIDER", "/libfabric", providers},
    {"I_MPI_OFI_PROVIDER", "/libfabric", providers},
    {"MPIR_CVAR_OFI_USE_PROVIDER", "/libfabric", providers},
    {"OMPI_MCA_mtl_ofi_provider_include", "/libfabric", providers},
    {"PSM3_HAL", "/libfabric", "any verbs"},
    {"I_MPI_FABRICS", "/libmpi", "ofi ofa dapl tmi"},
    {"MPIR_CVAR_NEMESIS_NETMOD", "/libmpi", "ofi mxm"},
    {"OMPI_MCA_pml", "/libopen-pal", "ucx cm"},
    {"OMPI_MCA_btl", "/libopen-pal", "openib uct ofi usnic"},
    {"OMPI_MCA_mtl", "/libopen-pal", "psm ofi"},
};

struct Choice {
  std::string list;
  std::string as_written;
};

Choice choice_of(const RankOverTcp& rank, std::string_view variable) {
  if (const auto value = lookup(rank.environment, variable))
    return {std::string(*value), std::string(variable) + "=" + quote(*value)};
  Choice choice;
  for (const RankOverTcp::File& file : rank.parameter_files) {
    for (const std::string_view line : split(file.text, "\n")) {
      const auto words = split(line, "= \t\r\"");
      if (words.size() < 2 || "OMPI_MCA_" + std::string(words[0]) != variable) continue;
      const std::string list(words[1].data(), words.back().data() + words.back().size());
      choice = {list, '"' + std::string(words[0]) + " = " + list + "\" in " + quote(file.path)};
    }
  }
  return choice;
}

}  // namespace

std::string why_fabric_is_idle(const RankOverTcp& rank) {
  const auto has_loaded = [&](std::string_view name) {
    return rank.maps.find(name) != std::string::npos;
  };
  std::string culprit;
  for (const TransportList& row : transport_lists) {
    const Choice choice = choice_of(rank, row.variable);
    const auto words = split(choice.list, "^,;: ");
    const auto names = [&](std::string_view start) {
      return std::ranges::any_of(words,
                                 [&](auto word) { return boost::istarts_with(word, start); });
    };
    const auto names_port = [&](const FabricPort& port) {
      return port.is_active() && names(port.name.substr(0, port.name.rfind(':')));
    };
    const bool excludes = choice.list.starts_with('^');
    const bool names_fabric = std::ranges::any_of(split(row.fabrics, " "), names) ||
                              std::ranges::any_of(rank.ports, names_port);
    if (words.empty() || names_fabric != excludes) continue;
    if (!excludes && (names("tcp") || names("sockets"))) return {};
    if (culprit.empty() && has_loaded(row.reader)) culprit = choice.as_written;
  }
  if (active_port(rank.ports) == nullptr) return "its " + describe_port(rank.ports.front());
  if (!rank.device_trouble.empty()) return "the port cannot be opened: " + rank.device_trouble;
  if (!culprit.empty()) return culprit + " keeps the MPI library from the port";
  if (!has_loaded("/libibverbs") && !has_loaded("/libpsm"))
    return "the MPI library has loaded no libibverbs, so it was probably built without the fabric";
  if (rank.locked_bytes.value_or(enough_locked_bytes) < enough_locked_bytes) {
    return "locked memory is limited to " + std::to_string(*rank.locked_bytes / 1024) +
           " KiB, which is probably too little";
  }
  return "the MPI library has passed the port over, and its own log may say why";
}

}  // namespace instep::mpi
