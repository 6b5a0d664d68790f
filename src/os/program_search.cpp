#include "os/program_search.h"

#include <unistd.h>

#include <filesystem>

#include "os/descriptor.h"
#include "os/files.h"

namespace instep::os {

std::string find_program(const Program& program, const Environment& environment,
                         const std::string& node) {
  if (access((program.directory + "/.").c_str(), X_OK) != 0) {
    throw Error(
        system_error("enter the directory " + quote(program.directory) + " on " + node).what(),
        "run from a directory that every node has, or name one with -wdir");
  }
  const std::string& name = program.argv.front();
  const bool is_path = contains(name, '/');
  std::vector<std::string> directories;
  if (!is_path) {
    directories = program.search_path;
    append(directories, path_directories(environment));
  }
  directories.emplace_back();
  std::string unusable;
  for (const std::string& directory : directories) {
    std::string path = std::filesystem::path(program.directory) / directory / name;
    if (is_executable_file(path)) return path;
    if (unusable.empty() && !name.empty() && access(path.c_str(), F_OK) == 0) unusable = path;
  }
  if (!unusable.empty()) {
    const bool is_directory = std::filesystem::is_directory(unusable);
    throw Error(
        "cannot run " + quote(name) + " on " + node + ": it is " +
            (is_directory ? "a directory" : "not executable"),
        is_directory ? "name the program itself" : "make it so with chmod +x " + quote(name),
        exit_status::cannot_run);
  }
  throw Error(
      "cannot find the program " + quote(name) + " on " + node,
      is_path ? "check the path, and that the node mounts its file system"
              : "it is not on PATH or in the working directory; load its module, or give its path",
      exit_status::not_found);
}

}  // namespace instep::os
