#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace instep {

// A warning or a report that Open MPI leaves to its launcher, which shows one of each topic.
struct HelpMessage {
  std::string topic;  // "help-mpi-api.txt / mpi-abort"; empty: it is always shown
  std::string text;
};

// From the buffer that version 4 sends.
std::optional<HelpMessage> unpack_help(std::string_view packed);

}  // namespace instep
