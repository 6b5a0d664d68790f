#pragma once

#include <span>
#include <string_view>

// The MPI calls that not every route can serve, as a program's symbols show them.
namespace instep::mpi {

struct Calls {
  bool spawns = false;
  bool connects = false;
  bool uses_sessions = false;

  Calls& operator|=(const Calls& other);
  bool operator==(const Calls&) const = default;
};

// Whether calls_among() would care about this symbol.
bool tells_of_calls(std::string_view symbol);

struct Symbol {
  std::string_view name;
  bool defined = false;
  std::string_view bytes;  // a variable's initial value
};

// What one file calls, in any language's spelling. A profiler defines the calls, which says nothing
// of the program, so definitions count only where the MPI `is_linked_in`.
Calls calls_among(std::span<const Symbol> symbols, bool is_linked_in);

// Whether importing this symbol lets a program run code that its file does not name.
bool starts_other_code(std::string_view symbol);
bool loads_plugins(std::string_view symbol);

}  // namespace instep::mpi
