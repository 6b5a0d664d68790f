#pragma once

#include "model/environment.h"

namespace instep::mpi {

// A Python interpreter's command line.
struct PythonCommand {
  bool no_user_site = false;
  bool no_environment = false;
};

// None unless `argv` runs a Python interpreter.
std::optional<PythonCommand> parse_python(const std::vector<std::string>& argv);

struct PythonInstall {
  std::string version;                // "3.11"
  std::string prefix;                 // of the real interpreter
  std::string virtual_environment;    // empty: none
  std::string virtual_configuration;  // the text of its pyvenv.cfg
};

// Where that interpreter looks for a package, in its order.
std::vector<std::string> package_directories(const PythonCommand& command,
                                             const PythonInstall& install,
                                             const Environment& environment);

}  // namespace instep::mpi
