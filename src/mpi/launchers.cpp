#include "mpi/launchers.h"

#include <algorithm>

#include "model/family_traits.h"
#include "model/text.h"
#include "mpi/families.h"

namespace instep::mpi {

// Debian installs several MPIs in /usr/bin, each with a suffix.
std::vector<std::string_view> launcher_names(Family family) {
  if (family == Family::none) return {"mpirun", "mpiexec"};
  if (is_open_mpi(family)) return {"mpirun.openmpi", "mpirun", "mpiexec", "orterun"};
  return {"mpiexec.hydra", "mpiexec", "mpirun"};
}

MpiLibrary library_of_launcher(std::string_view file_name) {
  if (is_among(file_name, "mpiexec.hydra mpiexec.gforker")) return typical(Family::mpich);
  if (!is_among(file_name, "orterun prterun prte mpirun.openmpi mpiexec.openmpi")) return {};
  MpiLibrary library = typical(Family::openmpi);
  if (file_name == "orterun") library.major_version = 4;
  if (is_among(file_name, "prterun prte")) library.major_version = 5;
  return library;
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
