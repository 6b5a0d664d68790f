#include "mpi/python.h"

#include <algorithm>

#include "model/text.h"

namespace instep::mpi {
namespace {

bool is_python(std::string_view path) {
  const std::string_view name = base_name(path);
  const std::string_view stem = name.substr(0, name.find_first_of("23"));
  return stem == "python" || stem == "pypy";
}

bool includes_system_packages(std::string_view configuration) {
  const auto words = split(configuration, "= \t\r\n");
  const auto key = std::ranges::find(words, "include-system-site-packages");
  return key != words.end() && key + 1 != words.end() && to_bool(key[1]) == true;
}

}  // namespace

std::optional<PythonCommand> parse_python(const std::vector<std::string>& argv) {
  if (argv.empty() || !is_python(argv[0])) return std::nullopt;
  PythonCommand command;
  for (std::size_t i = 1; i < argv.size() && argv[i].starts_with('-') && argv[i] != "-"; ++i) {
    const std::string_view word = argv[i];
    if (word.starts_with("--")) continue;
    // Letters can be joined, up to the first that takes a value.
    const auto letter = word.find_first_of("cmWX");
    const std::string_view flags = word.substr(0, letter);
    command.no_user_site |= flags.find_first_of("sI") != std::string_view::npos;
    command.no_environment |= flags.find_first_of("EI") != std::string_view::npos;
    if (letter == std::string_view::npos) continue;
    if (word[letter] == 'c' || word[letter] == 'm') break;
    if (letter + 1 == word.size()) ++i;
  }
  return command;
}

std::vector<std::string> package_directories(const PythonCommand& command,
                                             const PythonInstall& install,
                                             const Environment& environment) {
  const auto setting = [&](std::string_view name) {
    return command.no_environment ? "" : lookup(environment, name).value_or("");
  };
  const auto named = split(setting("PYTHONPATH"), ":");
  std::vector<std::string> directories(named.begin(), named.end());
  const auto add_site = [&](const std::string& prefix) {
    for (const char* lib : {"/lib64", "/lib"}) {
      directories.push_back(prefix + lib + "/python" + install.version + "/site-packages");
    }
  };
  if (!install.virtual_environment.empty()) {
    add_site(install.virtual_environment);
    if (!includes_system_packages(install.virtual_configuration)) return directories;
  }
  if (!command.no_user_site && setting("PYTHONNOUSERSITE").empty()) {
    const std::string home = value_of(environment, "HOME");
    add_site(std::string(lookup(environment, "PYTHONUSERBASE").value_or(home + "/.local")));
  }
  if (install.prefix == "/usr") {
    directories.push_back("/usr/local/lib/python" + install.version + "/dist-packages");
    directories.emplace_back("/usr/lib/python3/dist-packages");
    add_site("/usr/local");
  }
  add_site(install.prefix);
  return directories;
}

}  // namespace instep::mpi
