#include "plan/plan.h"

namespace instep {

void Plan::change(const std::string& name, std::optional<std::string> value, std::string reason) {
  if (lookup(environment, name) == value) return;
  if (value) {
    environment[name] = *value;
  } else {
    environment.erase(name);
  }
  std::erase_if(changes, [&](const EnvironmentChange& earlier) { return earlier.name == name; });
  changes.push_back({name, std::move(value), std::move(reason)});
}

}  // namespace instep
