#include "probe/program_probe.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "model/text.h"
#include "mpi/loader.h"
#include "mpi/python.h"
#include "mpi/wrappers.h"
#include "os/descriptor.h"
#include "os/files.h"
#include "probe/linked_libraries.h"

namespace instep::probe {
namespace {

// A script can name itself as its interpreter.
constexpr int most_wrappers = 16;

constexpr std::string_view search_variables[] = {
    "PATH",       "LD_LIBRARY_PATH", "LD_PRELOAD",       "HOME",
    "PYTHONPATH", "PYTHONUSERBASE",  "PYTHONNOUSERSITE", "MPI4PY_LIBMPI"};

// As under mpirun, a bare name is also looked for in the rank's directory.
std::string locate_command(const RankCommand& command) {
  const std::string& name = command.argv[0];
  std::vector<std::string> candidates;
  if (name.find('/') == std::string::npos) {
    candidates = os::path_directories(command.environment);
    for (std::string& candidate : candidates) candidate.append("/").append(name);
  }
  candidates.push_back(name);
  for (const std::string& candidate : candidates) {
    std::string path = path_from(command.directory, candidate);
    if (os::is_executable_file(path)) return path;
  }
  return {};
}

std::vector<std::string> interpreter_of_file(const std::string& path) {
  const os::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 256> head{};  // as much as the kernel reads
  return mpi::interpreter_of({head.data(), os::read_some(file.get(), head).value_or(0)});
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

std::optional<MpiLibrary> library_of_mpi4py(const RankCommand& command,
                                            const mpi::PythonCommand& python) {
  const mpi::PythonInstall install = python_install(command.file);
  for (const std::string& site : mpi::package_directories(python, install, command.environment)) {
    const std::string package = path_from(command.directory, site) + "/mpi4py/";
    std::vector<std::string> modules = os::list_directory(package);
    std::erase_if(modules, [](const std::string& name) {
      return !name.starts_with("MPI.") || !name.ends_with(".so");
    });
    if (modules.empty()) continue;
    std::optional<MpiLibrary> library;
    if (modules[0].starts_with("MPI.mpich.") || modules[0].starts_with("MPI.openmpi.")) {
      library = library_of_wheel(command, install);
    } else if (auto linked =
                   follow_links(package + modules[0], command.directory, command.environment)) {
      library = linked->library;
    }
    if (library) library->evidence = "mpi4py in " + site + " loads " + library->path;
    return library;
  }
  return std::nullopt;
}

ProgramFacts probe_python(const RankCommand& command, const mpi::PythonCommand& python) {
  std::optional<std::string> source;
  if (python.script.empty()) {
    if (!python.text.empty()) source = python.text;
  } else {
    // Reading a pipe, such as /dev/stdin, would take the script away from the rank.
    const std::string script = path_from(command.directory, python.script);
    std::error_code ignored;
    if (std::filesystem::is_regular_file(script, ignored)) source = os::try_read_file(script);
  }
  const bool names_mpi4py = (source.value_or("") + python.text).find("mpi4py") != std::string::npos;
  return {library_of_mpi4py(command, python), mpi::python_may_spawn(python, source), !names_mpi4py};
}

}  // namespace

Environment search_environment(const Segment& segment, const Environment& caller) {
  Environment result;
  for (const std::string_view name : search_variables) {
    if (const auto value = lookup(caller, name)) result.emplace(name, *value);
    for (const Variable& variable : segment.variables) {
      if (variable.name == name && variable.value) result[variable.name] = *variable.value;
    }
  }
  const auto prepend = [&](const std::string& name, const std::string& directory) {
    std::string& list = result[name];
    list = list.empty() ? directory : directory + ":" + list;
  };
  if (!segment.prefix.empty()) {
    prepend("PATH", segment.prefix + "/bin");
    prepend("LD_LIBRARY_PATH", segment.prefix + "/lib");
  }
  std::for_each(segment.search_path.rbegin(), segment.search_path.rend(),
                [&](const std::string& directory) { prepend("PATH", directory); });
  return result;
}

RankCommand innermost_command(const Segment& segment, const Environment& environment) {
  RankCommand command{segment.argv, segment.directory, search_environment(segment, environment)};
  for (int depth = 0; depth < most_wrappers && !command.argv.empty(); ++depth) {
    command.file = locate_command(command);
    if (command.file.empty() && command.missing.empty()) command.missing = command.argv[0];
    if (auto wrapped = mpi::unwrap(command.argv)) {
      command.argv = std::move(wrapped->argv);
      if (!wrapped->directory.empty()) {
        command.directory = path_from(command.directory, wrapped->directory);
      }
      for (const Variable& variable : wrapped->variables) {
        command.environment.erase(variable.name);
        if (variable.value) command.environment.emplace(variable.name, *variable.value);
      }
      continue;
    }
    // A version manager's python is a shell script, and still takes Python's arguments.
    if (command.file.empty() || mpi::parse_python(command.argv)) break;
    const std::vector<std::string> interpreter = interpreter_of_file(command.file);
    if (interpreter.empty()) break;
    command.argv[0] = real_path(command.file);
    command.argv.insert(command.argv.begin(), interpreter.begin(), interpreter.end());
  }
  return command;
}

bool same_search(const Segment& first, const Segment& second) {
  return first.argv == second.argv && first.directory == second.directory &&
         search_environment(first, {}) == search_environment(second, {});
}

namespace {

ProgramFacts probe_command(const Segment& segment, const Environment& environment) {
  const RankCommand command = innermost_command(segment, environment);
  if (command.file.empty()) return {};
  if (const auto python = mpi::parse_python(command.argv)) return probe_python(command, *python);
  auto linked = follow_links(command.file, command.directory, command.environment);
  if (!linked) return {};
  if (auto& library = linked->library) {
    library->evidence = quote(command.argv[0]) +
                        (library->path.empty() ? " has it linked in" : " loads " + library->path);
  }
  return {std::move(linked->library), linked->may_spawn, false,
          linked->missing.empty() && command.argv == segment.argv && command.argv.size() == 1};
}

}  // namespace

ProgramFacts probe_program(const Segment& segment, const Environment& environment) {
  ProgramFacts facts = probe_command(segment, environment);
  // A wrapper of the user's own, as in `./set-gpu.sh ./app`, most likely runs one of its arguments.
  constexpr std::size_t most_arguments_tried = 8;
  const std::size_t end = std::min(segment.argv.size(), 1 + most_arguments_tried);
  for (std::size_t first = 1; !facts.library && first < end; ++first) {
    if (segment.argv[first].starts_with('-')) continue;
    Segment rest = segment;
    rest.argv.erase(rest.argv.begin(), rest.argv.begin() + static_cast<long>(first));
    ProgramFacts wrapped = probe_command(rest, environment);
    if (wrapped.library) facts = {std::move(wrapped.library), wrapped.may_spawn, true};
  }
  return facts;
}

}  // namespace instep::probe
