#include "wireup/pmi/spawn.h"

#include "model/error.h"

namespace instep::pmi {
namespace {

// The two versions say the same things by different names.
struct SpawnNames {
  std::string_view program, count, argument, info_key, info_value, preset_key, preset_value;
};

constexpr SpawnNames names_in_pmi1{"execname",  "nprocs",      "arg",        "info_key_",
                                   "info_val_", "preput_key_", "preput_val_"};
constexpr SpawnNames names_in_pmi2{"subcmd",  "maxprocs", "argv", "infokey",
                                   "infoval", "ppkey",    "ppval"};

// The values of stem0, stem1 and so on, as they came. Clients differ on where the count starts.
std::vector<std::string> numbered(const Message& message, std::string_view stem) {
  std::vector<std::string> values;
  for (const auto& [key, value] : message.fields) {
    if (key.starts_with(stem) && to_integer(std::string_view(key).substr(stem.size()))) {
      values.push_back(value);
    }
  }
  return values;
}

Fields numbered_pairs(const Message& message, std::string_view key, std::string_view value) {
  const auto keys = numbered(message, key);
  const auto values = numbered(message, value);
  if (keys.size() != values.size()) {
    throw Error(fmt::format("sent a PMI spawn request with {} and {}", counted(keys.size(), "key"),
                            counted(values.size(), "value")));
  }
  Fields pairs;
  for (std::size_t i = 0; i < keys.size(); ++i) pairs.emplace_back(keys[i], values[i]);
  return pairs;
}

Program read_program(const Message& part, const SpawnNames& names) {
  Program program;
  program.count = part.number(names.count);
  program.argv = numbered(part, names.argument);
  program.argv.emplace(program.argv.begin(), part.text(names.program));
  for (const auto& [key, value] : numbered_pairs(part, names.info_key, names.info_value)) {
    if (key == "wdir") program.directory = value;
    if (key == "host" || key == "hosts") program.host = value;
    if (key != "path") continue;
    for (const auto directory : split(value, ":")) program.search_path.emplace_back(directory);
  }
  return program;
}

// PMI-1 sends one program in a message, and PMI-2 all of them.
std::vector<Message> part_for_each_program(const Message& message) {
  if (message.version == Version::one) return {message};
  std::vector<Message> parts;
  for (const auto& field : message.fields) {
    if (field.first == names_in_pmi2.program) parts.push_back({message.version, message.command});
    if (!parts.empty()) parts.back().fields.push_back(field);
  }
  return parts;
}

}  // namespace

bool read_spawn(const Message& message, SpawnRequest& request) {
  const bool pmi1 = message.version == Version::one;
  const SpawnNames& names = pmi1 ? names_in_pmi1 : names_in_pmi2;
  if (request.programs.empty()) {
    request.preset = numbered_pairs(message, names.preset_key, names.preset_value);
  }
  for (const Message& part : part_for_each_program(message))
    request.programs.push_back(read_program(part, names));
  const int have = static_cast<int>(request.programs.size());
  const int total = message.number(pmi1 ? "totspawns" : "ncmds");
  const int claimed = pmi1 ? message.number("spawnssofar") : total;
  if (have == 0 || have != claimed || have > total) {
    throw Error(fmt::format("sent a PMI spawn request with {} where it announced {} of {}",
                            counted(have, "program"), claimed, total));
  }
  return have == total;
}

}  // namespace instep::pmi
