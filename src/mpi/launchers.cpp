#include "mpi/launchers.h"

#include <algorithm>

#include "model/family_traits.h"
#include "model/text.h"
#include "mpi/families.h"

namespace instep::mpi {
namespace {

// Debian installs several MPIs in /usr/bin, each with a suffix.
constexpr std::string_view common_names[] = {"mpirun", "mpiexec"};
constexpr std::string_view openmpi_names[] = {"mpirun.openmpi", "mpirun", "mpiexec", "orterun"};
constexpr std::string_view hydra_names[] = {"mpiexec.hydra", "mpiexec", "mpirun"};

struct LauncherRow {
  std::string_view file_name;
  Family family;
  int major_version;
};

constexpr LauncherRow launcher_rows[] = {
    {"orterun", Family::openmpi, 4},
    {"prterun", Family::openmpi, 5},
    {"prte", Family::openmpi, 5},
    {"mpirun.openmpi", Family::openmpi, 0},
    {"mpiexec.openmpi", Family::openmpi, 0},
    {"mpiexec.hydra", Family::mpich, 0},
    {"mpiexec.gforker", Family::mpich, 0},
};

}  // namespace

std::span<const std::string_view> launcher_names(Family family) {
  if (family == Family::none) return common_names;
  if (is_open_mpi(family)) return openmpi_names;
  return hydra_names;
}

MpiLibrary library_of_launcher(std::string_view file_name) {
  for (const LauncherRow& row : launcher_rows) {
    if (row.file_name != file_name) continue;
    MpiLibrary library = typical(row.family);
    library.major_version = row.major_version;
    return library;
  }
  return {};
}

bool same_launcher(const MpiLibrary& ours, const MpiLibrary& theirs) {
  if (ours.family != theirs.family) return false;
  // Open MPI replaced its runtime in version 5.
  return !is_open_mpi(ours.family) || ours.major_version == 0 || theirs.major_version == 0 ||
         (ours.major_version >= 5) == (theirs.major_version >= 5);
}

void add_java_paths(std::vector<std::string>& argv, const std::string& directory,
                    const std::string& library_directory, const Environment& environment) {
  if (base_name(argv.front()) != "java" || library_directory.empty()) return;
  const std::string property = "-Djava.library.path=";
  const auto libraries =
      std::ranges::find_if(argv, [&](auto& word) { return word.starts_with(property); });
  if (libraries == argv.end()) {
    argv.insert(argv.begin() + 1, property + library_directory);
  } else {
    *libraries += ":" + library_directory;
  }
  // Java passes over a part of the path that does not exist.
  const std::string jars = library_directory + "/mpi.jar:" + library_directory + "/shmem.jar";
  const auto option = std::find_if(argv.begin(), argv.end() - 1,
                                   [](auto& word) { return is_among(word, "-cp -classpath"); });
  if (option != argv.end() - 1) {
    option[1] = directory + ":" + option[1] + ":" + jars;
    return;
  }
  const auto inherited = lookup(environment, "CLASSPATH");
  argv.insert(argv.begin() + 1,
              {"-cp", directory + ":" + (inherited ? std::string(*inherited) + ":" : "") + jars});
}

}  // namespace instep::mpi
