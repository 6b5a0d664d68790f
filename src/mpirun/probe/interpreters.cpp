#include <filesystem>

#include "mpi/loader.h"
#include "mpi/python.h"
#include "mpirun/probe/linked_libraries.h"
#include "mpirun/probe/program_probe.h"
#include "os/files.h"

namespace instep::probe {
namespace {

// For an interpreter whose package for MPI, in `directory`, loads `library`.
ProgramFacts with_package(const std::string& directory, const std::string& name,
                          std::optional<MpiLibrary> library) {
  if (library) library->evidence = name + " in " + directory + " loads " + library->path;
  // A package that came with the system says less of what the user means than a loaded MPI does.
  if (directory.starts_with("/usr/lib")) return {.last_resort = std::move(library)};
  return {.library = std::move(library)};
}

mpi::PythonInstall python_install(const std::string& interpreter) {
  const std::filesystem::path real = real_path(interpreter);
  mpi::PythonInstall install{"", real.parent_path().parent_path()};
  const std::string above = std::filesystem::path(interpreter).parent_path() / "..";
  if (auto configuration = os::try_read_file(above + "/pyvenv.cfg")) {
    install.virtual_environment = real_path(above);
    install.virtual_configuration = std::move(*configuration);
  }
  // The version is in the interpreter's name or, where that is a copy, in its library's.
  constexpr std::string_view stem = "python3.";
  std::vector<std::string> names{real.filename()};
  if (!names[0].starts_with(stem)) names = os::list_directory(install.prefix + "/lib");
  for (const std::string& name : names) {
    if (name.starts_with(stem)) install.version = name.substr(stem.size() - 2);
  }
  return install;
}

// mpi4py's wheels hold a module for each ABI, and pick one by the libmpi that dlopen finds.
std::optional<MpiLibrary> library_of_wheel(const RankCommand& command,
                                           const mpi::PythonInstall& install) {
  std::vector<std::string> directories;
  for (const auto path : split(lookup(command.environment, "MPI4PY_LIBMPI").value_or(""), ":")) {
    if (auto library = identify_library(std::string(path))) return library;
    directories.emplace_back(path);
  }
  const bool is_virtual = !install.virtual_environment.empty();
  directories.push_back((is_virtual ? install.virtual_environment : install.prefix) + "/lib");
  const auto list = lookup(command.environment, "LD_LIBRARY_PATH").value_or("");
  for (const std::string& directory : mpi::search_directories(list, ".")) {
    directories.push_back(path_from(command.directory, directory));
  }
  return find_unlinked_library(directories, true, Family::none);
}

ProgramFacts find_mpi4py(const RankCommand& command, const mpi::PythonCommand& python) {
  const mpi::PythonInstall install = python_install(command.file);
  for (const std::string& site : mpi::package_directories(python, install, command.environment)) {
    const std::string package = path_from(command.directory, site) + "/mpi4py/";
    std::vector<std::string> modules = os::list_directory(package);
    std::erase_if(modules, [](const std::string& name) {
      return !name.starts_with("MPI.") || !name.ends_with(".so");
    });
    if (modules.empty()) continue;
    if (starts_with_any(modules[0], "MPI.mpich. MPI.openmpi."))
      return with_package(site, "mpi4py", library_of_wheel(command, install));
    const auto linked = follow_links(package + modules[0], command.directory, command.environment);
    return with_package(site, "mpi4py", linked ? linked->library : std::nullopt);
  }
  return {};
}

ProgramFacts find_r_package(const RankCommand& command) {
  std::vector<std::string> directories;
  for (const char* name : {"R_LIBS", "R_LIBS_USER", "R_LIBS_SITE"}) {
    for (const auto each : split(lookup(command.environment, name).value_or(""), ":"))
      directories.push_back(path_from(command.directory, std::string(each)));
  }
  const std::string prefix = std::filesystem::path(command.file).parent_path().parent_path();
  for (const char* below :
       {"/local/lib/R/site-library", "/lib/R/site-library", "/lib/R/library", "/lib64/R/library"}) {
    directories.push_back(real_path(prefix + below));
  }
  for (const std::string& directory : directories) {
    for (const std::string name : {"Rmpi", "pbdMPI"}) {
      const auto linked =
          follow_links(std::filesystem::path(directory) / name / "libs" / (name + ".so"),
                       command.directory, command.environment);
      if (linked) return with_package(directory, name, linked->library);
    }
  }
  return {};
}

bool is_r(const RankCommand& command) { return is_among(base_name(command.argv[0]), "R Rscript"); }

}  // namespace

bool is_interpreter(const RankCommand& command) {
  return mpi::parse_python(command.argv) || is_r(command) || base_name(command.argv[0]) == "julia";
}

ProgramFacts probe_interpreter(const RankCommand& command) {
  const auto python = mpi::parse_python(command.argv);
  ProgramFacts facts;
  if (python) facts = find_mpi4py(command, *python);
  if (is_r(command)) facts = find_r_package(command);
  facts.tentative = true;
  facts.is_seen = python && !command.has_own_variables;
  return facts;
}

}  // namespace instep::probe
