#include "mpi/parameter_files.h"

#include <boost/algorithm/string/trim.hpp>
#include <filesystem>

#include "model/family_traits.h"
#include "model/text.h"

namespace instep::mpi {
namespace {

std::string site_directory(const MpiLibrary& library, const Environment& environment) {
  if (const auto named = lookup(environment, "OPAL_SYSCONFDIR")) return std::string(*named);
  if (const auto prefix = lookup(environment, "OPAL_PREFIX")) return std::string(*prefix) + "/etc";
  const std::string path = std::filesystem::path(library.path).lexically_normal();
  // The packages of Red Hat's lineage and of Debian's keep their settings apart from the library.
  if (path.starts_with("/usr/lib64/openmpi/"))
    return std::string(lookup(environment, "MPI_SYSCONFIG").value_or("/etc/openmpi-x86_64"));
  if (path.starts_with("/usr/lib/") || path.starts_with("/lib/")) return "/etc/openmpi";
  return path.empty() ? "" : std::filesystem::path(path).parent_path().parent_path() / "etc";
}

}  // namespace

std::vector<std::string> parameter_files(const MpiLibrary& library,
                                         const Environment& environment) {
  if (!is_open_mpi(library.family)) return {};
  const std::string site = site_directory(library, environment);
  const std::string home = value_of(environment, "HOME");
  std::vector<std::string> files;
  const auto add = [&](const std::string& directory, const char* name) {
    if (!directory.empty()) files.push_back(directory + name);
  };
  auto named = lookup(environment, "OMPI_MCA_mca_base_param_files");
  if (!named) named = lookup(environment, "OMPI_MCA_mca_param_files");
  if (named == "none") return {};
  const bool has_prrte = library.major_version >= 5;
  if (!named) add(site, "/openmpi-mca-params.conf");
  if (has_prrte) add(site, "/prte-mca-params.conf");
  if (!named) add(home, "/.openmpi/mca-params.conf");
  const auto list = split(named.value_or(""), ",:");
  files.insert(files.end(), list.rbegin(), list.rend());
  if (has_prrte) add(home, "/.prte/mca-params.conf");
  add(site, "/openmpi-mca-params-override.conf");
  return files;
}

std::vector<std::string> settings_files(const MpiLibrary& library, const Environment& environment) {
  std::vector<std::string> files = parameter_files(library, environment);
  files.insert(files.end(), {"/etc/libfabric.conf", "/etc/ucx/ucx.conf"});
  // UCX looks under its own prefix, and it is in one of the folders where the library seeks it.
  for (const std::string& folder : library.search_path)
    files.push_back(folder + "/../etc/ucx/ucx.conf");
  for (const char* directory : {"HOME", "UCX_CONFIG_DIR"}) {
    if (const auto path = lookup(environment, directory))
      files.push_back(std::string(*path) + "/ucx.conf");
  }
  return files;
}

void read_settings_file(std::string_view path, std::string_view text, Environment& settings) {
  const bool has_variables = path.ends_with("/ucx.conf") || path.ends_with("/libfabric.conf");
  const auto trimmed = [](std::string_view part) {
    return boost::trim_copy_if(std::string(part), boost::is_any_of(" \t\r\"\xef\xbb\xbf"));
  };
  for (std::string_view line : split(text, "\n")) {
    line = line.substr(0, line.find('#'));
    if (const auto equals = line.find('='); equals != std::string_view::npos)
      settings[(has_variables ? "" : "OMPI_MCA_") + trimmed(line.substr(0, equals))] =
          // Nothing may be added to what that file sets, so it is no list.
          path.ends_with("-override.conf") ? "fixed" : trimmed(line.substr(equals + 1));
  }
}

}  // namespace instep::mpi
