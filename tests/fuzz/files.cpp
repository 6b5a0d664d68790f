#include "launch.h"

// The first byte picks the launcher, the second the kind of file, and the rest is the file.
void exercise(std::string_view input) {
  if (input.size() < 2) return;
  const std::vector<std::string> commands[] = {{"-hostfile", "f", "./app"},
                                               {"-machinefile", "f", "./app"},
                                               {"--map-by", "seq:file=f", "./app"},
                                               {"--rankfile", "f", "./app"},
                                               {"--tune", "f", "./app"},
                                               {"--app", "f"},
                                               {"-configfile", "f"},
                                               {"-config", "f"}};
  read_launch(static_cast<unsigned char>(input[0]),
              commands[static_cast<unsigned char>(input[1]) % std::size(commands)],
              [&](const std::string& path) {
                return path == "f" ? std::optional(std::string(input.substr(2))) : std::nullopt;
              });
}
