#include "mpi/calls.h"

#include <strings.h>

#include <algorithm>

namespace instep::mpi {
namespace {

struct CallRow {
  std::string_view stem;  // not PMPI_: profilers import those, whatever the program does
  bool Calls::*flag;
  bool comes_with_cxx_header = false;
};

constexpr CallRow call_rows[] = {
    {"mpi_comm_spawn", &Calls::spawns},           {"mpi_comm_accept", &Calls::connects, true},
    {"mpi_comm_connect", &Calls::connects, true}, {"mpi_comm_join", &Calls::connects},
    {"mpi_open_port", &Calls::connects},          {"mpi_publish_name", &Calls::connects},
    {"mpi_lookup_name", &Calls::connects},        {"mpi_session_init", &Calls::uses_sessions},
};

// Open MPI 4's mpi.h puts this virtual function, and what it calls, into every C++ program. One
// that really accepts also opens a port.
constexpr std::string_view cxx_accept = "_ZNK3MPI9Intracomm6Accept";

constexpr std::string_view starter_stems[] = {"exec",  "fexecve", "posix_spawn", "system",
                                              "popen", "dlopen",  "dlmopen"};

const CallRow* call_row_of(std::string_view symbol) {
  if (symbol.size() < 4 || symbol[3] != '_' || (symbol[0] | ' ') != 'm') return nullptr;
  for (const CallRow& row : call_rows) {
    if (symbol.size() >= row.stem.size() &&
        strncasecmp(symbol.data(), row.stem.data(), row.stem.size()) == 0)
      return &row;
  }
  return nullptr;
}

}  // namespace

Calls& Calls::operator|=(const Calls& other) {
  spawns |= other.spawns;
  connects |= other.connects;
  uses_sessions |= other.uses_sessions;
  return *this;
}

bool tells_of_calls(std::string_view symbol) {
  return call_row_of(symbol) != nullptr || symbol.starts_with(cxx_accept);
}

Calls calls_among(std::span<const Symbol> symbols, bool is_linked_in) {
  const bool has_cxx_header = std::any_of(symbols.begin(), symbols.end(), [](const Symbol& each) {
    return each.defined && each.name.starts_with(cxx_accept);
  });
  Calls calls;
  for (const Symbol& symbol : symbols) {
    const CallRow* row = call_row_of(symbol.name);
    if (row == nullptr || (symbol.defined && !is_linked_in)) continue;
    calls.*row->flag |= !(has_cxx_header && row->comes_with_cxx_header);
  }
  return calls;
}

bool loads_plugins(std::string_view symbol) { return symbol == "dlopen" || symbol == "dlmopen"; }

bool starts_other_code(std::string_view symbol) {
  return std::any_of(std::begin(starter_stems), std::end(starter_stems),
                     [&](std::string_view stem) { return symbol.starts_with(stem); });
}

}  // namespace instep::mpi
