#include "mpirun/probe/linked_libraries.h"

#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <deque>
#include <set>

#include "model/family_traits.h"
#include "model/lists.h"
#include "model/text.h"
#include "mpi/families.h"
#include "mpi/loader.h"
#include "os/elf.h"
#include "os/files.h"

namespace instep::probe {
namespace {

using Directories = std::vector<std::string>;
using os::ElfFile;

// Where ld.so looks last.
std::vector<std::string> system_paths(std::string_view soname) {
  static const std::string cache = os::text_of_file("/etc/ld.so.cache");
  std::vector<std::string> paths = mpi::cached_paths(cache, soname);
  for (const char* directory : {"/lib64/", "/usr/lib64/", "/lib/" INSTEP_MULTIARCH "/",
                                "/usr/lib/" INSTEP_MULTIARCH "/", "/lib/", "/usr/lib/"}) {
    paths.push_back(std::string(directory).append(soname));
  }
  return paths;
}

// Adds what only the files beside a library tell.
void look_beside(MpiLibrary& library) {
  const std::string directory = directory_of(library.path);
  if (library.version.empty()) {
    const std::string name(traits_of(library.family).pkg_config_name);
    const auto text = os::try_read_file(directory + "/pkgconfig/" + name + ".pc");
    if (text) mpi::set_version(library, mpi::pkg_config_version(*text));
  }
  if (is_open_mpi(library.family) && library.major_version <= 4 && library.protocols.size() == 1 &&
      access((directory + "/openmpi/mca_pmix_s2.so").c_str(), F_OK) == 0) {
    library.protocols.push_back(Protocol::pmi);
  }
}

std::optional<MpiLibrary> identify_by(ElfFile::Table table, const ElfFile& file) {
  return mpi::identify({file.linkage().needed, file.symbols(table, mpi::identifies_library),
                        file.section(".rodata")});
}

// A static program shows no imports, so it may do anything.
bool is_inert(const ElfFile& file) {
  const auto needed = file.linkage().needed;
  return !needed.empty() && std::ranges::all_of(needed, mpi::is_plain_runtime) &&
         file.symbols(ElfFile::Table::dynamic, mpi::starts_other_code).empty();
}

std::optional<MpiLibrary> identify_file(const ElfFile& file, const std::string& path) {
  auto library = identify_by(ElfFile::Table::dynamic, file);
  if (mpi::is_crays(path) && (!library || !is_open_mpi(library->family))) {
    if (!library) library = mpi::typical(Family::mpich);
    library->is_crays = true;
  }
  if (library) {
    library->path = path;
    look_beside(*library);
  }
  return library;
}

// Breadth first, as ld.so loads: of two MPIs, the one met first provides the symbols.
class LinkWalk {
 public:
  LinkWalk(const std::string& directory, const Environment& environment, Depth depth)
      : directory_(directory), environment_(environment), depth_(depth) {}

  Linked run(ElfFile program, const std::string& path) {
    architecture_ = program.architecture();
    queue_.push_back({std::move(program), path, {}, mpi::Role::other});
    for (std::size_t i = 0; i < queue_.size(); ++i) visit(queue_[i], i == 0);
    if (depth_ == Depth::everything) linked_.missing_version = find_missing_version();
    for (const Object& object : queue_) linked_.files.push_back(object.path);
    if (depth_ == Depth::to_wire_up) return linked_;
    const ElfFile& file = queue_.front().file;
    // An MPI may have been linked statically.
    if (!linked_.library) linked_.library = identify_by(ElfFile::Table::full, file);
    if (linked_.library)
      linked_.library->may_spawn =
          !file.symbols(ElfFile::Table::dynamic, mpi::is_spawn_call).empty();
    linked_.is_inert = !linked_.library && is_inert(file);
    return linked_;
  }

 private:
  struct Object {
    ElfFile file;
    std::string path;
    Directories inherited_rpath;
    mpi::Role role;
    std::string needer;  // the program, or the nearest library above it that is no part of an MPI
  };

  void note_mpi(const Object& object) {
    auto library = identify_file(object.file, object.path);
    if (!library) return;
    const std::string line = quote(object.needer) + " loads " + mpi::title_of(*library) + " (" +
                             quote(object.path) + ")";
    if (!linked_.library) {
      linked_.library = std::move(library);
      first_line_ = line;
    } else if (linked_.library->clash.empty() && !mpi::can_mix(*linked_.library, *library)) {
      linked_.library->clash = first_line_ + "\n" + line;
    }
  }

  void visit(const Object& object, bool is_program) {
    if (object.role == mpi::Role::mpi) note_mpi(object);
    // A language's bindings may lead to a second MPI.
    const bool only_mpis = object.role == mpi::Role::mpi && linked_.library;

    ElfFile::Linkage linkage = object.file.linkage();
    if (is_program) {
      const auto preloads = split(lookup(environment_, "LD_PRELOAD").value_or(""), ": ");
      linkage.needed.insert(linkage.needed.begin(), preloads.begin(), preloads.end());
    }
    std::erase_if(linkage.needed, [&](std::string_view name) {
      const mpi::Role role = mpi::role_of(name);
      const bool is_irrelevant =
          depth_ == Depth::to_wire_up
              ? role != mpi::Role::wire_up && role != mpi::Role::mpi
              : role != mpi::Role::mpi && (only_mpis || role != mpi::Role::other);
      return (depth_ != Depth::everything && is_irrelevant) || !seen_.emplace(name).second;
    });
    if (is_program || !linkage.needed.empty()) load_needs(object, linkage, is_program);
  }

  void load_needs(const Object& object, const ElfFile::Linkage& linkage, bool is_program) {
    const std::string origin = directory_of(is_program ? real_path(object.path) : object.path);
    const auto add = [&](Directories& to, std::optional<std::string_view> list) {
      for (const std::string& each : mpi::search_directories(list.value_or(""), origin)) {
        to.push_back(path_from(directory_, each));
      }
    };
    // An RPATH also serves what this object's libraries need. A RUNPATH does not, and switches
    // the RPATHs off for the object that has it.
    Directories rpath;
    if (!linkage.runpath) add(rpath, linkage.rpath);
    append(rpath, object.inherited_rpath);
    Directories directories = linkage.runpath ? Directories() : rpath;
    add(directories, lookup(environment_, "LD_LIBRARY_PATH"));
    add(directories, linkage.runpath);
    if (is_program) linked_.search_path = directories;

    for (const std::string_view needed : linkage.needed) {
      const std::string name(needed);
      const auto load = [&](const std::string& path) {
        auto file = ElfFile::open(path);
        if (!file || file->architecture() != architecture_) return false;
        queue_.push_back({std::move(*file), path, rpath, mpi::role_of(name),
                          object.role == mpi::Role::mpi ? object.needer : object.path});
        loaded_[needed] = &queue_.back();
        return true;
      };
      const auto load_from = [&](const std::string& each) { return load(each + "/" + name); };
      const bool is_found = contains(name, '/') ? load(path_from(directory_, name))
                                                : std::ranges::any_of(directories, load_from) ||
                                                      std::ranges::any_of(system_paths(name), load);
      if (!is_found) linked_.missing.push_back(name);
    }
  }

  std::string find_missing_version() const {
    // A program with a loader of its own, as from Nix or EESSI, does not get the system's glibc.
    if (!queue_.front().file.section(".interp").starts_with("/lib")) return {};
    for (const Object& object : queue_) {
      for (const auto& [library, version] : object.file.needed_versions()) {
        const auto found = loaded_.find(library);
        if (found != loaded_.end() && found->second->file.lacks_version(version))
          return quote(object.path) + " needs " + quote(version) + ", which " +
                 quote(found->second->path) + " lacks";
      }
    }
    return {};
  }

  const std::string& directory_;
  const Environment& environment_;
  Depth depth_;
  int architecture_ = 0;
  std::deque<Object> queue_;
  std::set<std::string_view> seen_;
  std::map<std::string_view, const Object*> loaded_;  // by the name that it was needed under
  Linked linked_;
  std::string first_line_;  // of a clash, should there be one
};

}  // namespace

std::string real_path(const std::string& path) {
  char resolved[PATH_MAX];
  return realpath(path.c_str(), resolved) != nullptr ? resolved : path;
}

std::string path_from(const std::string& directory, const std::string& path) {
  return directory.empty() || path.starts_with('/') ? path : directory + "/" + path;
}

std::optional<Linked> follow_links(const std::string& path, const std::string& directory,
                                   const Environment& environment, Depth depth) {
  auto file = ElfFile::open(path);
  if (!file) return std::nullopt;
  return LinkWalk(directory, environment, depth).run(std::move(*file), path);
}

bool is_system_library(std::string_view name) {
  const auto is_there = [](const std::string& path) { return access(path.c_str(), R_OK) == 0; };
  return std::ranges::any_of(system_paths(name), is_there);
}

std::optional<MpiLibrary> identify_library(const std::string& path) {
  const auto file = ElfFile::open(path);
  return file ? identify_file(*file, path) : std::nullopt;
}

std::optional<MpiLibrary> find_unlinked_library(const std::vector<std::string>& directories,
                                                bool system_too, Family family) {
  std::optional<MpiLibrary> library;
  const auto suits = [&](const std::string& path) {
    library = identify_library(path);
    return library && (family == Family::none ||
                       traits_of(family).lineage == traits_of(library->family).lineage);
  };
  for (const std::string& directory : directories) {
    for (const std::string_view name : mpi::library_names(family)) {
      if (suits((directory + "/").append(name))) return library;
    }
  }
  if (!system_too) return std::nullopt;
  for (const std::string_view name : mpi::library_names(family)) {
    if (std::ranges::any_of(system_paths(name), suits)) return library;
  }
  return std::nullopt;
}

}  // namespace instep::probe
