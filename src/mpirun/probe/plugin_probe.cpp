#include <unistd.h>

#include <cstring>

#include "model/lists.h"
#include "model/text.h"
#include "mpi/loader.h"
#include "mpirun/probe/linked_libraries.h"
#include "mpirun/probe/slurm_probe.h"
#include "os/elf.h"
#include "os/files.h"

namespace instep::probe {
namespace {

// The plugin is packaged apart from the libpmix that it opens, so its file may be there alone.
bool pmix_plugin_can_load(const os::ElfFile& file, const std::string& directory,
                          const Environment& environment) {
  const os::ElfFile::Linkage linkage = file.linkage();
  std::vector<std::string_view> wanted = linkage.needed;
  // srun has its own libraries loaded already.
  std::erase_if(wanted, [](auto name) { return !starts_with_any(name, "libpmix. libhwloc."); });

  std::vector<std::string> directories;
  for (const auto list : {linkage.rpath, linkage.runpath, lookup(environment, "LD_LIBRARY_PATH")}) {
    append(directories, mpi::search_directories(list.value_or(""), directory));
  }
  // The name that it gives to dlopen, and the directory that it was built with, are constants.
  for (const std::string_view text : split(file.section(".rodata"), std::string_view("\0", 1))) {
    if (text.find_first_of("% ") != std::string_view::npos) continue;
    if (contains(text, "libpmix.so")) {
      wanted.push_back(text);
    } else if (text.starts_with('/')) {
      directories.emplace_back(text);
    }
  }
  const auto is_there = [](const std::string& each) { return access(each.c_str(), R_OK) == 0; };
  return std::ranges::all_of(wanted, [&](std::string_view name) {
    const auto is_in = [&](const std::string& each) { return is_there((each + "/").append(name)); };
    return (name.starts_with('/') && is_there(std::string(name))) ||
           std::ranges::any_of(directories, is_in) || is_system_library(name);
  });
}

SlurmVersion version_of_plugin(const os::ElfFile& file) {
  const auto symbols = file.symbols(os::ElfFile::Table::dynamic,
                                    [](std::string_view name) { return name == "plugin_version"; });
  int number = 0;
  if (symbols.empty() || symbols.front().bytes.size() != sizeof number) return {};
  std::memcpy(&number, symbols.front().bytes.data(), sizeof number);
  return {number >> 16, (number >> 8) & 0xff, number & 0xff};
}

}  // namespace

void add_plugins_in(const std::string& directory, const Environment& environment, SlurmSite& site) {
  for (const std::string& name : os::list_directory(directory)) {
    if (!name.starts_with("mpi_") || !name.ends_with(".so")) continue;
    const auto file = os::ElfFile::open((directory + "/").append(name));
    if (!file) continue;
    if (site.version.major == 0) site.version = version_of_plugin(*file);
    if (!name.starts_with("mpi_pmix") || pmix_plugin_can_load(*file, directory, environment))
      site.plugins.push_back(name.substr(4, name.size() - 7));
  }
  std::ranges::sort(site.plugins);
}

}  // namespace instep::probe
