#include <filesystem>

#include "model/family_traits.h"
#include "mpi/parameter_files.h"
#include "mpirun/probe/library_probe.h"
#include "mpirun/probe/linked_libraries.h"
#include "os/elf.h"
#include "os/files.h"

namespace instep::probe {
namespace {

using std::filesystem::path;

bool needs(const std::string& file, std::string_view start) {
  const auto elf = os::ElfFile::open(file);
  return elf && std::ranges::any_of(elf->linkage().needed,
                                    [&](auto name) { return name.starts_with(start); });
}

std::string loaded_file(const std::optional<Linked>& linked, std::string_view start) {
  for (const std::string& file : linked ? linked->files : std::vector<std::string>()) {
    if (base_name(file).starts_with(start)) return file;
  }
  return {};
}

std::size_t count_functions(const std::string& file, bool (*is_wanted)(std::string_view)) {
  const auto elf = os::ElfFile::open(file);
  return elf ? elf->symbols(os::ElfFile::Table::dynamic, is_wanted).size() : 0;
}

bool came_in_pmix_4(std::string_view function) { return function == "PMIx_Group_construct"; }

// The newest three that our server calls.
bool came_in_pmix_4_2(std::string_view function) {
  return is_among(function, "PMIx_Info_list_convert PMIx_Data_array_destruct PMIx_Value_destruct");
}

// It is built in, or is a file of its own.
bool has_psm3(const std::string& libfabric) {
  const auto elf = os::ElfFile::open(libfabric);
  return elf && (contains(elf->section(".rodata"), "PSM3_") ||
                 std::filesystem::exists(
                     path(real_path(libfabric)).replace_filename("libfabric/libpsm3-fi.so")));
}

bool names_security(const path& folder, const Environment& environment) {
  Environment settings;
  for (const std::string& file :
       {value_of(environment, "HOME") + "/.pmix/mca-params.conf",
        (folder / "../etc/pmix-mca-params.conf").string(), std::string("/etc/pmix-mca-params.conf"),
        std::string("/etc/pmix/pmix-mca-params.conf")})
    mpi::read_settings_file(file, os::text_of_file(file), settings);
  return settings.contains("OMPI_MCA_psec");
}

}  // namespace

void probe_wire_up(MpiLibrary& library, const Environment& environment) {
  if (library.is_unused) return;
  if (!library.path.empty()) library.real_path = real_path(library.path);
  const auto linked = follow_links(library.path, "", environment, Depth::to_wire_up);
  const path folder = path(library.path).parent_path();
  if (linked) library.search_path = linked->search_path;
  if (!folder.empty()) library.search_path.push_back(folder);
  // MPICH has a libpmi of its own too.
  library.links_slurms_pmi =
      !is_open_mpi(library.family) && (!loaded_file(linked, "libpmi2.").empty() ||
                                       needs(loaded_file(linked, "libpmi."), "libslurm"));

  // Open MPI 4 may reach each of these through a plugin.
  const auto find_file = [&](std::string_view start, const char* plugin) {
    std::string file = loaded_file(linked, start);
    for (const char* plugins : {"openmpi", "openmpi/lib/openmpi3"}) {
      if (file.empty() && is_open_mpi(library.family))
        file = loaded_file(
            follow_links(folder / plugins / plugin, "", environment, Depth::to_wire_up), start);
    }
    return file;
  };
  if (library.is_seen) {
    library.network_libraries = {
        !find_file("libucs.", "mca_pml_ucx.so").empty(),
        is_open_mpi(library.family) && has_psm3(find_file("libfabric.", "mca_mtl_ofi.so"))};
  }
  PmixLibrary& pmix = library.pmix;
  pmix.path = find_file("libpmix.", "mca_pmix_ext3x.so");
  const path own_folder = pmix.path.empty() ? folder : path(real_path(pmix.path)).parent_path();
  pmix.names_security = names_security(own_folder, environment);
  pmix.is_version_3 = pmix.path.empty() ? is_open_mpi(library.family) && library.major_version < 5
                                        : count_functions(pmix.path, came_in_pmix_4) == 0;
  if (pmix.path.empty()) return;
  pmix.can_serve = count_functions(pmix.path, came_in_pmix_4_2) == 3;
  pmix.has_munge =
      needs(pmix.path, "libmunge") ||
      std::ranges::any_of(os::list_directory(own_folder / "pmix"),
                          [](const std::string& name) { return name.ends_with("psec_munge.so"); });
}

}  // namespace instep::probe
