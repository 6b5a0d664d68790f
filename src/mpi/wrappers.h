#pragma once

#include "model/environment.h"

namespace instep::mpi {

// The command that a wrapper such as env or valgrind goes on to run.
struct Wrapped {
  std::vector<std::string> argv;
  std::vector<Variable> variables;  // what it changes first; no value: unset
  std::string directory;            // empty: unchanged
};

// None if `argv` is no known wrapper, or names no command.
std::optional<Wrapped> unwrap(const std::vector<std::string>& argv);

// Ctrl-C means "back to the prompt" to it.
bool is_interactive_debugger(const std::vector<std::string>& argv);

// The interpreter and its arguments from a script's #! line; empty if `head` starts with none.
std::vector<std::string> interpreter_of(std::string_view head);

}  // namespace instep::mpi
