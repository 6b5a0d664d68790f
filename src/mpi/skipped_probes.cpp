#include "mpi/skipped_probes.h"

#include "model/family_traits.h"

namespace instep::mpi {
namespace {

using Spec = const LaunchSpec&;

struct SkipRow {
  std::string_view variable;
  std::string_view value;  // after a ^, a component to add to those that are excluded
  bool (*applies)(Spec, const NodeDevices&);
  std::string_view choices;  // a setting whose name holds one of these shows that somebody chose
  std::string_view reason;
};

bool open_mpi_lacks_fabric(Spec spec, const NodeDevices& devices) {
  return is_open_mpi(spec.family) && !devices.has_fabric;
}

// Open MPI refuses libfabric's providers for plain Ethernet, all but psm3.
bool open_mpi_lacks_provider(Spec spec, const NodeDevices& devices) {
  return open_mpi_lacks_fabric(spec, devices) && !spec.network_libraries.has_psm3;
}

constexpr std::string_view libfabric_choices = "FI_PROVIDER _ofi_ PSM3_";

constexpr SkipRow skip_rows[] = {
    {"OMPI_MCA_mtl", "^psm", open_mpi_lacks_fabric, "PSM_", "PSM, as it has no True Scale adapter"},
    {"OMPI_MCA_mtl", "^psm2", open_mpi_lacks_fabric, "PSM2_",
     "PSM2, as it has no Omni-Path adapter"},
    {"OMPI_MCA_mtl", "^ofi", open_mpi_lacks_provider, libfabric_choices,
     "libfabric, as it has no fabric"},
    {"OMPI_MCA_btl", "^ofi", open_mpi_lacks_provider, libfabric_choices,
     "libfabric, as it has no fabric"},
    // They serve only the caches of registered memory and of the kinds of GPU memory.
    {"UCX_MEM_EVENTS", "no",
     [](Spec spec, const NodeDevices& devices) {
       return spec.network_libraries.has_ucx && !devices.has_fabric && !devices.has_gpu &&
              !devices.has_kernel_copy;
     },
     "UCX_MEM_ UCX_RCACHE_ENABLE UCX_MEMTYPE_CACHE",
     "UCX's hooks on memory, as it has no fabric, GPU, xpmem or knem"},
    // Intel's libfabric loads every provider that it finds, whichever is asked for.
    {"FI_PROVIDER_PATH", "",
     [](Spec spec, const NodeDevices& devices) {
       return traits_of(spec.family).loads_all_providers && !devices.has_fabric;
     },
     "FI_PROVIDER= I_MPI_OFI_PROVIDER I_MPI_OFI_LIBRARY PSM2_ PSM3_",
     "libfabric's providers for fabrics, as it has none"},
};

bool has_chosen(const SkipRow& row, const Environment& settings) {
  const auto pieces = split(row.choices, " ");
  return std::ranges::any_of(settings, [&](const auto& setting) {
    const std::string assignment = setting.first + "=";
    return std::ranges::any_of(pieces, [&](auto piece) { return contains(assignment, piece); });
  });
}

// None if the components are named, or this one is excluded already.
std::optional<std::string> with_exclusion(std::string_view list, std::string_view exclusion) {
  if (list.empty()) return std::string(exclusion);
  const std::string_view name = exclusion.substr(1);
  if (!list.starts_with('^') || contains(split(list, "^, "), name)) return std::nullopt;
  return std::string(list).append(",").append(name);
}

}  // namespace

std::vector<SkippedProbe> probes_to_skip(const LaunchSpec& spec, const NodeDevices& devices,
                                         const Environment& settings) {
  std::vector<SkippedProbe> skipped;
  // With that, Open MPI must find a component for its fabric. Files of other names are not read
  // here.
  const bool has_unseen_choice = lookup(settings, "OMPI_MCA_pml") == "cm" ||
                                 settings.contains("OMPI_MCA_mca_base_param_file_prefix") ||
                                 settings.contains("OMPI_MCA_mca_base_envar_file_prefix");
  for (const SkipRow& row : skip_rows) {
    if (!row.applies(spec, devices) || has_chosen(row, settings)) continue;
    std::optional<std::string> value(row.value);
    if (row.value.starts_with('^')) {
      const bool continues = !skipped.empty() && skipped.back().variable == row.variable;
      value = has_unseen_choice
                  ? std::nullopt
                  : with_exclusion(continues ? skipped.back().value
                                             : lookup(settings, row.variable).value_or(""),
                                   row.value);
    }
    if (value) skipped.push_back({std::string(row.variable), *value, std::string(row.reason)});
  }
  return skipped;
}

bool is_fabric_provider(std::string_view file_name) {
  return !is_among(file_name, "libtcp-fi.so librxm-fi.so libshm-fi.so libsockets-fi.so");
}

}  // namespace instep::mpi
