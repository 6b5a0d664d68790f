#include "mpirun/settings/settings.h"

#include "fuzz.h"
#include "mpirun/cli/cli.h"

// The first byte picks a key. The rest follows it in the site's file, and is its variable's value.
void exercise(std::string_view input) {
  if (input.empty()) return;
  const auto keys = instep::settings::setting_keys();
  const auto& row = keys[static_cast<unsigned char>(input[0]) % keys.size()];
  const std::string value(input.substr(1));
  const auto settings = instep::settings::read_settings(
      {}, {{std::string(row.variable), value}}, "",
      [&](const std::string&) { return std::string(row.key) + " = " + value; });
  require(settings.grace_seconds.value >= 0);
  for (const auto& rule : settings.environment_rules) require(!rule.pattern.empty());
}
