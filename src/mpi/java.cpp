#include "mpi/java.h"

#include <algorithm>

#include "model/text.h"

namespace instep::mpi {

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
