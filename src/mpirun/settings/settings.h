#pragma once

#include <span>

#include "model/facts.h"
#include "mpirun/cli/cli.h"

namespace instep::settings {

// A key of instep.conf.
struct SettingKey {
  std::string_view key;
  std::string_view variable;  // empty: only the site's file may set it
  std::string_view option;    // empty: none
  bool is_repeatable;         // then the variable holds words, each one value
  void (*set)(Settings&, std::string_view value, const std::string& origin);
};

std::span<const SettingKey> setting_keys();

Settings read_settings(const cli::CommandLine& line, const Environment& environment,
                       const std::string& installation_prefix, const cli::FileReader& read);

// One file alone, as if it were the site's. All that is wrong in it is among the warnings.
Settings read_site_file(const std::string& path, std::string_view text);

// The site's file alone, whatever is wrong with it. The installed file's record is kept whichever
// file INSTEP_SITE_CONFIG names, so no variable turns it off.
Settings read_site_settings(const Environment& environment, const std::string& installation_prefix,
                            const cli::FileReader& read);

// A line that the library's launcher is to run is not judged.
Request read_request(const cli::CommandLine& line, const Facts& facts, const cli::FileReader& read);

}  // namespace instep::settings
