#pragma once

#include <gmock/gmock.h>

#include <map>
#include <string>

#include "model/error.h"
#include "model/text.h"
#include "mpirun/cli/cli.h"
#include "mpirun/settings/settings.h"

namespace instep::cli {

// A launcher in a made-up world of files and variables. Commands are split at spaces.
struct Launcher {
  MpiLibrary library;
  std::string name = "mpirun";
  std::map<std::string, std::string> files;
  Environment environment;

  FileReader reader() const {
    return [this](const std::string& path) -> std::optional<std::string> {
      const auto found = files.find(path);
      return found == files.end() ? std::nullopt : std::optional(found->second);
    };
  }
  CommandLine scanned(std::string_view command) const {
    const auto words = split(command, " ");
    return scan(name, {words.begin(), words.end()}, environment, reader());
  }
  Request request(const CommandLine& line) const {
    return interpret(line, dialect_of(name, library), library, environment, reader());
  }
  Request operator()(std::string_view command) const { return request(scanned(command)); }
  Settings settings(std::string_view command = "a") const {
    return instep::settings::read_settings(scanned(command), environment, "/opt/instep", reader());
  }
  // The message and its advice; empty if the command is accepted.
  std::string refusal(std::string_view command) const {
    try {
      settings(command);
      (*this)(command);
    } catch (const Error& error) {
      return std::string(error.what()) + "\n" + error.advice();
    }
    return "";
  }
  Launcher with(const std::string& path, const std::string& text) const {
    Launcher changed = *this;
    changed.files[path] = text;
    return changed;
  }
  Launcher setting(const std::string& variable, const std::string& value) const {
    Launcher changed = *this;
    changed.environment[variable] = value;
    return changed;
  }
};

inline Launcher open_mpi4() { return {{Family::openmpi, 4, "4.1.4"}}; }
inline Launcher open_mpi5() { return {{Family::openmpi, 5, "5.0.8"}}; }
inline Launcher mpich() { return {{Family::mpich, 4, "4.3.2"}}; }
inline Launcher intel() { return {{Family::intel, 2021, "2021.17"}}; }
inline Launcher rsh() { return {{Family::mvapich, 2, "2.3.7"}, "mpirun_rsh"}; }

// "a:2 b:* +n0:1 wraps"
inline std::string text_of(const HostList& hosts) {
  std::string text;
  for (const HostEntry& entry : hosts.entries) {
    const std::string index = std::to_string(entry.index);
    const std::string names[] = {entry.name, "+n" + index, "+e" + index, "^" + entry.name};
    text += (text.empty() ? "" : " ") + names[static_cast<int>(entry.kind)] + ":" +
            (entry.slots ? std::to_string(*entry.slots) : "*");
    if (entry.max_slots) text += "/" + std::to_string(*entry.max_slots);
  }
  return text + (hosts.wraps ? " wraps" : "");
}

// "A=1 B"
inline std::string variables_of(const Segment& segment) {
  std::string text;
  for (const Variable& variable : segment.variables) {
    text += (text.empty() ? "" : " ") + variable.name;
    if (variable.value) text += "=" + *variable.value;
  }
  return text;
}

using ::testing::ElementsAre;
using ::testing::HasSubstr;

}  // namespace instep::cli
