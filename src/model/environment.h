#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace instep {

using Environment = std::map<std::string, std::string, std::less<>>;

inline std::optional<std::string_view> lookup(const Environment& environment,
                                              std::string_view name) {
  const auto found = environment.find(name);
  if (found == environment.end()) return std::nullopt;
  return found->second;
}

// Empty if it is not set.
inline std::string value_of(const Environment& environment, std::string_view name) {
  return std::string(lookup(environment, name).value_or(""));
}

struct Variable {
  std::string name;
  std::optional<std::string> value;  // none: pass on the caller's value, if it has one
  bool operator==(const Variable&) const = default;
};

// Sets the variable, or removes it if it has no value.
inline void assign(Environment& environment, const std::string& name,
                   const std::optional<std::string>& value) {
  value ? void(environment[name] = *value) : void(environment.erase(name));
}

// Which of the caller's variables a rank inherits. Slurm's and the wire-up's always arrive.
struct Inheritance {
  enum class Mode { all_but_names, only_names };
  Mode mode = Mode::all_but_names;
  std::vector<std::string> names;
  bool operator==(const Inheritance&) const = default;
};

// A site's or a user's addition to the built-in environment rules, which it overrides.
struct ExtraRule {
  enum class Action { strip, keep, set, set_default };
  Action action = Action::strip;
  std::string pattern;  // a name; for strip and keep it may end in *
  std::string value;
  std::string origin;
  bool operator==(const ExtraRule&) const = default;
};

// What one rule did to one variable.
struct EnvironmentChange {
  std::string name;
  std::optional<std::string> value;  // none: removed
  std::string reason;
  bool only_for_srun = false;  // the ranks get the variable back
};

}  // namespace instep
