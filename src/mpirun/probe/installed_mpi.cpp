// The MPIs that are installed, as their launchers show them.
#include <elf.h>

#include "mpi/launchers.h"
#include "mpirun/probe/library_probe.h"
#include "mpirun/probe/linked_libraries.h"
#include "os/elf.h"
#include "os/files.h"

namespace instep::probe {
namespace {

// Marks the program's file, so that one instep knows another under any name.
struct Signature {
  Elf32_Nhdr header;
  char owner[8];
};
[[gnu::used, gnu::section(".note.instep")]] alignas(4) const Signature signature{{7, 0, 1},
                                                                                 "instep"};

bool is_signed(const os::ElfFile& file) { return !file.section(".note.instep").empty(); }

// NVIDIA's HPC SDK puts wrappers in bin/, and the launchers themselves in bin/.bin/.
std::string behind_wrapper(const std::string& launcher) {
  const std::string hidden =
      directory_of(real_path(launcher)) + "/.bin" + launcher.substr(launcher.rfind('/'));
  return os::is_executable_file(hidden) ? hidden : launcher;
}

// The MPI of a launcher that is a compiled program. A script could end up running anything.
std::optional<MpiLibrary> library_behind(const std::string& launcher) {
  if (!os::is_executable_file(launcher)) return std::nullopt;
  const std::string real = real_path(behind_wrapper(launcher));
  const auto file = os::ElfFile::open(real);
  if (!file || is_signed(*file)) return std::nullopt;
  const MpiLibrary by_name = mpi::library_of_launcher(base_name(real));
  const std::string directory = directory_of(real);
  const std::string prefix =
      directory_of(directory.ends_with("/.bin") ? directory_of(directory) : directory);
  auto library = find_unlinked_library({prefix + "/lib/" INSTEP_MULTIARCH, prefix + "/lib",
                                        prefix + "/lib64", prefix + "/lib/release"},
                                       false, by_name.family);
  if (!library && by_name.family != Family::none) library = by_name;
  return library;
}

}  // namespace

bool is_instep(const std::string& path) {
  const auto file = os::ElfFile::open(path);
  return file && is_signed(*file);
}

std::optional<MpiLibrary> library_of_launcher(const std::string& launcher) {
  if (!os::is_executable_file(launcher)) return std::nullopt;
  if (auto library = library_behind(launcher)) return library;
  if (os::ElfFile::open(launcher)) return std::nullopt;
  // Intel's mpirun, and some builds' of Open MPI, are scripts beside the real launcher.
  const std::string directory = directory_of(real_path(launcher));
  for (const char* name : {"/orterun", "/prterun", "/mpiexec.hydra"}) {
    if (auto library = library_behind(directory + name)) return library;
  }
  return std::nullopt;
}

std::optional<MpiLibrary> find_loaded_library(Family family, const Environment& environment) {
  for (const std::string& directory : os::path_directories(environment)) {
    for (const std::string_view name : mpi::launcher_names(family)) {
      const std::string launcher = (directory + "/").append(name);
      auto library = library_of_launcher(launcher);
      if (!library || (family != Family::none && library->family != family)) continue;
      library->evidence = launcher + " is on PATH";
      return library;
    }
  }
  return std::nullopt;
}

std::optional<std::string> find_vendor_launcher(const MpiLibrary& library,
                                                const Environment& environment) {
  if (library.family == Family::none) return std::nullopt;
  // The library's own prefix comes first: it is in lib, lib/release or lib/x86_64-linux-gnu.
  std::vector<std::string> directories;
  if (!library.path.empty()) {
    const std::string prefix = directory_of(directory_of(real_path(library.path)));
    directories = {prefix + "/bin", directory_of(prefix) + "/bin"};
  }
  append(directories, os::path_directories(environment));
  for (const std::string& directory : directories) {
    for (const std::string_view name : mpi::launcher_names(library.family)) {
      std::string launcher = (directory + "/").append(name);
      const auto theirs = library_behind(launcher);
      if (theirs && mpi::same_launcher(library, *theirs)) return launcher;
    }
  }
  return std::nullopt;
}

}  // namespace instep::probe
