#include "env/node_variables.h"

#include <algorithm>

namespace instep::env {
namespace {

// Open MPI passes a spawned rank the variables that have its own prefix, and so must pass their
// notes.
constexpr std::string_view note_prefixes[] = {"INSTEP_SET_", "OMPI_INSTEP_SET_"};

}  // namespace

// The note has our value, and after a semicolon the earlier one, if there was one.
void set_for_this_node(Environment& environment, const std::string& name,
                       const std::string& value) {
  const auto earlier = lookup(environment, name);
  environment[std::string(note_prefixes[name.starts_with("OMPI_") ? 1 : 0]) + name] =
      value + (earlier ? ";" + std::string(*earlier) : "");
  environment[name] = value;
}

std::vector<Variable> undoing_of_node_variables(const Environment& environment) {
  std::vector<Variable> undoing;
  for (const auto& [note, values] : environment) {
    const auto* prefix = std::ranges::find_if(
        note_prefixes, [&note = note](auto start) { return note.starts_with(start); });
    if (prefix == std::end(note_prefixes)) continue;
    const std::string name = note.substr(prefix->size());
    const std::size_t end = values.find(';');
    undoing.push_back({note});
    if (lookup(environment, name) != values.substr(0, end)) continue;
    undoing.push_back(
        {name, end == std::string::npos ? std::nullopt : std::optional(values.substr(end + 1))});
  }
  return undoing;
}

}  // namespace instep::env
